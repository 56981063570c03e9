// A value arrives as it is, or is refused.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/base/text.h"
#include "tests/support/feed_rig.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const std::string kMapAll = "MAP public.*, TARGET public.*;";
const std::string kDiscard = "REPERROR (22000, DISCARD)";
const std::string kCopy = "INSTANTIATE REPLICAT rep, FROM EXTRACT ext";

// Tables that differ on the two sides.
struct Unlike {
  Unlike(const std::string& ours, const std::string& theirs, const std::string& more = "",
         const std::string& maps = kMapAll)
      : source{Cluster::shared_source().create(ours)}, target{Cluster::shared_target().create(theirs)} {
    home.add_extract(source);
    home.add_replicat(target.conninfo(), more, maps);
  }
  void carry(const std::string& statements) const {
    source.sql(statements);
    home.once("ext");
    home.once("rep");
  }
  std::string abend_after(const std::string& statements) const {
    source.sql(statements);
    home.once("ext");
    return home.abend_of("rep");
  }

  Database source;
  Database target;
  TestHome home;
};

struct Narrowing {
  std::string wide, narrow, altered, fitting, arriving{};
};

TEST(AlteredValues, AreRefusedAndThoseThatFitArrive) {
  const std::vector<Narrowing> all{
      {"numeric", "numeric(10,2)", "1.234", "1.2300", "1.23"},
      {"numeric", "cents", "0.001", "5.50"},
      {"numeric", "int", "7.5", "7.00", "7"},
      {"numeric", "float8", "0.12345678901234567890", "0.1"},
      {"numeric", "money", "1.005", "1.50", "$1.50"},
      {"float8", "numeric(10,2)", "1e-05", "0.25"},
      {"float8", "float4", "1.23456789012", "NaN"},
      {"int8", "float8", "9007199254740993", "1152921504606846976", "1.152921504606847e+18"},
      {"int4", "float4", "16777217", "16777216", "1.6777216e+07"},
      {"timestamp", "timestamp(0)", "2024-12-31 23:59:59.7", "2024-12-31 23:59:59"},
      {"timestamp", "date", "2024-01-01 12:00:00", "2024-01-01 00:00:00", "2024-01-01"},
      {"timestamptz", "timestamp", "2024-01-01 12:00:00+00", "infinity"},
      {"timetz", "timetz(1)", "01:02:03.45+02", "01:02:03.4+02"},
      {"interval", "interval day", "1 day 00:00:01", "3 days"},
      {"interval", "interval(0)", "00:00:01.5", "00:00:01"},
      {"text", "name", std::string(64, 'x'), std::string(63, 'x')},
      {"text", "\"char\"", "ab", "a"},
      {"text", "varchar(2)", "ab ", "é "},
      {"text", "char(3)", "a ", "abc"},
      {"text", "int", "007", "7"},
      {"text", "timestamp(0)", "2024-01-01 00:00:00.5", "2024-01-01 00:00:01"},
      {"json", "jsonb", R"({"a": 1, "a": 2})", R"({"a": 1})"},
      {"numeric[]", "cents[]", "{{1},{1.111}}", "[2:3]={1.10,NULL}"},
      {"numrange", "int4range", "[1,2]", "[1,2)"},
      {"tsrange", "daterange", "[2024-01-01 12:00,)", "empty"},
      {"item[]", "item[]", R"x({"(a,1.234)"})x", R"x({"(a,1.23)",NULL})x"},
  };
  std::string ours = "CREATE TYPE item AS (name text, price numeric);";
  std::string theirs = "CREATE DOMAIN cents AS numeric(10,2); CREATE TYPE item AS (name text, price cents);";
  std::string inserts;
  for (std::size_t index = 0; index < all.size(); ++index) {
    const Narrowing& one = all[index];
    ours += fmt::format("CREATE TABLE t{} (id int PRIMARY KEY, v {});", index, one.wide);
    theirs += fmt::format("CREATE TABLE t{} (id int PRIMARY KEY, v {});", index, one.narrow);
    inserts += fmt::format("INSERT INTO t{} VALUES (1, {}), (2, {}), (3, NULL);", index, enclose(one.altered, '\''),
                           enclose(one.fitting, '\''));
  }
  const Unlike pair{ours, theirs, kDiscard};
  pair.carry(inserts);
  for (std::size_t index = 0; index < all.size(); ++index) {
    const Narrowing& one = all[index];
    EXPECT_EQ(pair.target.sql(fmt::format("SET lc_monetary = 'C'; TABLE t{} ORDER BY id", index)),
              fmt::format("2|{} 3|NULL", one.arriving.empty() ? one.fitting : one.arriving))
        << one.wide << " into " << one.narrow;
  }
}

const std::string kFine = "CREATE TABLE t (id int PRIMARY KEY, v numeric(10,4));";
const std::string kCoarse = "CREATE TABLE t (id int PRIMARY KEY, v numeric(10,2));";

TEST(AlteredValues, StopACopyAndAnUpdateAmongMany) {
  const Unlike pair{kFine + "INSERT INTO t SELECT i, 1 + (i = 300)::int / 1e3 FROM generate_series(1, 500) i", kCoarse};
  EXPECT_THROW(pair.home.rgsci(kCopy), std::exception);
  pair.source.sql("UPDATE t SET v = 1.5 WHERE id = 300");
  pair.home.rgsci(kCopy);
  EXPECT_THAT(pair.abend_after("UPDATE t SET v = 2 + (id = 7)::int / 1e3"),
              AllOf(HasSubstr("column v"), HasSubstr("2.001")));
  EXPECT_EQ(pair.target.sql("SELECT sum(v) FROM t"), "500.50");
}

TEST(AlteredValues, AColumnThatIsNarrowedUnderARunningReplicatIsNoticed) {
  const Unlike pair{kFine, kFine, kDiscard};
  const Process replicat{pair.home.daemon("rep")};
  const auto carry = [&](const std::string& rows, const std::string& last_id) {
    pair.source.sql("INSERT INTO t VALUES " + rows);
    pair.home.once("ext");
    wait_for("the row to arrive", [&] { return pair.target.sql("SELECT max(id) FROM t") == last_id; });
  };
  carry("(1, 1)", "1");
  pair.target.sql("ALTER TABLE t ALTER v TYPE numeric(10,2); SELECT pg_sleep(1)");
  carry("(2, 1.2345), (3, 1)", "3");
  EXPECT_EQ(pair.target.sql("TABLE t ORDER BY id"), "1|1.00 3|1.00");
}

TEST(AlteredValues, OnlyAnAssignmentAsksForAConversion) {
  const std::string insert = "INSERT INTO t VALUES (1, 1.2345)";
  const Unlike pair{kFine, kCoarse, "", "MAP public.t, TARGET public.t, COLMAP (USEDEFAULTS);"};
  EXPECT_THAT(pair.abend_after(insert), HasSubstr("column v"));
  pair.home.replicat_parameters(pair.target.conninfo(), "",
                                "MAP public.t, TARGET public.t, COLMAP (USEDEFAULTS, v = v);");
  pair.home.once("rep");
  EXPECT_EQ(pair.target.sql("TABLE t"), "1|1.23");
}

TEST(AlteredValues, AGeneratedColumnMustComeOutAsTheSourceHasIt) {
  const std::string generated =
      "CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED)";
  for (const bool in_postgres : {true, false}) {
    const FeedRig rig{in_postgres, kMapAll, kDiscard, "CREATE TABLE t (id int PRIMARY KEY, n int, twice int)"};
    rig.ask("DROP TABLE IF EXISTS t");
    rig.ask(generated);
    for (const char* statements :
         {"INSERT INTO t SELECT i, i, 2 * i FROM generate_series(1, 300) i",
          "UPDATE t SET n = n + 1, twice = twice + 2", "INSERT INTO t VALUES (301, 1, 4), (302, 2, 2), (303, 0, 0)",
          "UPDATE t SET n = 0 WHERE id <= 5"}) {
      rig.source.sql(statements);
      rig.catch_up();
    }
    EXPECT_EQ(rig.ask("SELECT count(*), sum(n), max(id) FROM t"), "301|45450|303");
  }
}

TEST(CompositeFields, PairByNameAtEveryDepth) {
  const std::string rest = R"(
      CREATE DOMAIN place AS spot; CREATE TYPE trip AS (stops place[], note text);
      CREATE TABLE t (id spot PRIMARY KEY, v trip[]);)";
  const Unlike pair{"CREATE TYPE spot AS (lat int, gone int, name text); ALTER TYPE spot DROP ATTRIBUTE gone;" + rest,
                    "CREATE TYPE spot AS (name text, own int, lat int);" + rest};
  pair.carry(R"(INSERT INTO t SELECT (i, 'k')::spot, ARRAY[(ARRAY[(60, 'a "b", \'), (NULL, '')]::place[], '(')::trip]
                FROM generate_series(1, 5) i)");
  pair.carry("UPDATE t SET v[1].note = 'NULL'; DELETE FROM t WHERE (id).lat = 2");
  const std::string query =
      "SELECT (id).lat, v[1].note, s.lat, quote_nullable(s.name) FROM t, unnest(v[1].stops::spot[]) s ORDER BY 1, 3";
  EXPECT_EQ(pair.target.sql(query), pair.source.sql(query));
}

TEST(CompositeFields, OneThatTheTargetLacksIsRefused) {
  const std::string table = "CREATE TABLE t (id int PRIMARY KEY, v spot[]);";
  const Unlike pair{"CREATE TYPE spot AS (lat int, lon int);" + table,
                    "CREATE TYPE spot AS (lat int, height int);" + table};
  EXPECT_THAT(pair.abend_after("INSERT INTO t VALUES (1, ARRAY[(1, 2)::spot])"),
              AllOf(HasSubstr("public.spot"), HasSubstr("lon")));
}

const std::string kMoods = R"(
    CREATE TYPE mood AS ENUM ('calm', 'sad'); CREATE TYPE other AS ENUM ('sad');
    CREATE TYPE day AS (old int, gone int, how mood, also other); ALTER TYPE day DROP ATTRIBUTE old;
    CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1);
    ALTER TABLE t ADD moods mood[] DEFAULT '{sad,calm}', ADD days day[] DEFAULT ARRAY[(1, 'sad', 'sad')::day];)";
const std::string kNewMoods =
    "ALTER TYPE mood RENAME VALUE 'sad' TO 'a bit, blue'; ALTER TYPE day DROP ATTRIBUTE gone, ADD ATTRIBUTE more int";

TEST(CompositeFields, OldDefaultsFollowLabelsAndFields) {
  const Unlike pair{kMoods, kMoods};
  pair.source.sql(kNewMoods);
  const std::string text =
      pair.source.sql("SELECT to_json(moods::text)::text || ',\"days\":' || to_json(days::text) FROM t");
  pair.source.sql("DELETE FROM t");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.trail(), HasSubstr(text));
}

TEST(CompositeFields, SqliteFollowsLabelsAndFields) {
  const Database source = Cluster::shared_source().create(kMoods);
  const TestHome home;
  home.add_extract(source, "DDL INCLUDE MAPPED");
  home.add_replicat("sqlite:replica.db", "DDL INCLUDE MAPPED");
  home.rgsci(kCopy);
  source.sql(kNewMoods);
  home.once("ext");
  home.once("rep");
  EXPECT_NO_THROW(home.rgsci("VERIFY REPLICAT rep, FROM EXTRACT ext"));
}

TEST(StoredForms, XmlAndTsqueryArriveSoByCopyAndByStream) {
  const std::string setup =
      "CREATE TYPE both_of AS (x xml, q tsquery[]); CREATE TABLE t (id int PRIMARY KEY, x xml, q tsquery, b "
      "both_of[]);";
  const auto insert = [](int id) {
    return fmt::format(
        R"(INSERT INTO t SELECT {}, x, q, ARRAY[NULL, (x, ARRAY[q, NULL, 'z', ''])::both_of, (E'\n\nb', NULL)::both_of] FROM
        (SELECT '<?xml version="1.0" encoding="UTF-8"?><a/>'::xml x, $$'''a' & (!'b''':*A & (c <2> d | (e | 'f g')))$$::tsquery q) v;)",
        id);
  };
  const Unlike pair{setup + insert(1), setup};
  pair.home.rgsci(kCopy);
  pair.carry(insert(2));
  const std::string query =
      "SELECT x::text, tsquerysend(q), b[2].x::text, array_send(b[2].q), b[3].x::text FROM t ORDER BY id";
  EXPECT_EQ(pair.target.sql(query), pair.source.sql(query));
}

TEST(StoredForms, NamesOfObjectsIgnoreTheTargetsSearchPath) {
  const std::string setup = R"(
      CREATE SCHEMA mine; CREATE TABLE mine.t (); CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE mine.mood AS ENUM ('odd');
      CREATE TABLE t (id regclass PRIMARY KEY, kinds regtype[], how mood);)";
  const Unlike pair{setup, setup};
  pair.target.sql(fmt::format("ALTER DATABASE {} SET search_path = mine", pair.target.name));
  pair.carry("INSERT INTO t VALUES ('t', '{mood}', 'calm'), ('mine.t', '{mine.mood}', NULL)");
  pair.carry("UPDATE t SET kinds = kinds || 'int'::regtype");
  const std::string query = "SET search_path = ''; TABLE public.t ORDER BY how";
  EXPECT_EQ(pair.target.sql(query), pair.source.sql(query));
}

TEST(StoredForms, ATableThatIsMadeForAMapFindsItsTypesOffThePath) {
  const std::string type = "CREATE SCHEMA mine; CREATE TYPE mine.mood AS ENUM ('calm');";
  const Unlike pair{type + "CREATE TABLE t (id int PRIMARY KEY, how mine.mood[]); INSERT INTO t VALUES (1, '{calm}')",
                    type + "CREATE TYPE mood AS ENUM ('calm')", "",
                    "MAP public.t, TARGET public.t, COLMAP (USEDEFAULTS, n = 1);"};
  pair.home.rgsci(kCopy);
  EXPECT_EQ(pair.target.sql("SELECT pg_typeof(how) FROM t"), "mine.mood[]");
}

TEST(ExtensionKeys, AreFoundByTheirOwnOperator) {
  const std::string setup = R"(
      CREATE SCHEMA addons; CREATE EXTENSION ltree SCHEMA addons;
      CREATE TABLE t (a addons.ltree, b addons.ltree, n int, PRIMARY KEY (a, b)); ALTER TABLE t REPLICA IDENTITY FULL;)";
  for (const char* rules :
       {"", ", COMPARECOLS (ON UPDATE ALL), RESOLVECONFLICT (UPDATEROWEXISTS, (DEFAULT, USEMAX (b)))"}) {
    const Unlike pair{setup, setup, "", fmt::format("MAP public.t, TARGET public.t{};", rules)};
    pair.carry("INSERT INTO t SELECT 'x', ('y' || i)::addons.ltree, i FROM generate_series(1, 5) i");
    pair.carry("UPDATE t SET n = n + 1; DELETE FROM t WHERE n = 3");
    EXPECT_EQ(pair.target.contents(), pair.source.contents());
  }
}

const std::string kRanks = "CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE DEFERRABLE);";

TEST(DeferrableKeys, MayBePassedThroughButHoldAtCommit) {
  for (const char* more : {"", "APPLY_PARALLELISM 2", "DBOPTIONS NOSUPPRESSTRIGGERS", "NOBATCHSQL"}) {
    const Unlike pair{kRanks, kRanks + "INSERT INTO t VALUES (0, 1000)", more};
    pair.carry("INSERT INTO t SELECT i, i FROM generate_series(1, 300) i");
    pair.carry("UPDATE t SET v = v + 1");
    EXPECT_THAT(pair.abend_after("UPDATE t SET v = 1000 WHERE id = 5"), HasSubstr("t_v_key")) << more;
    EXPECT_EQ(pair.target.sql("SELECT count(DISTINCT v), min(v) FROM t"), "301|2") << more;
  }
}

TEST(DeferrableKeys, AnExclusionOfAPartitionHoldsInAFirstCopy) {
  const Unlike pair{
      "CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t SELECT i, i, i + 1 + (i = 9)::int FROM "
      "generate_series(1, 300) i",
      R"(CREATE TABLE t (id int PRIMARY KEY, a int, b int) PARTITION BY RANGE (id); CREATE TABLE p PARTITION OF t DEFAULT;
                       ALTER TABLE p ADD EXCLUDE USING gist (int4range(a, b) WITH &&) WHERE (a > 0) DEFERRABLE)"};
  EXPECT_THROW(pair.home.rgsci(kCopy), std::exception);
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM t"), "0");
  pair.source.sql("UPDATE t SET a = 0 WHERE id = 9");
  pair.home.rgsci(kCopy);
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM t"), "300");
}

TEST(FastRefresh, KeepsNothingOfARowThatIsGone) {
  const FeedRig rig{true, "MAP public.t, TARGET public.t, MVLOG (name, g, n);", "", R"(
      CREATE SCHEMA addons; CREATE EXTENSION citext SCHEMA addons;
      CREATE TABLE t (id addons.citext PRIMARY KEY, name addons.citext, g numeric, n numeric); ALTER TABLE t REPLICA IDENTITY FULL;)"};
  rig.source.sql(
      "INSERT INTO t VALUES ('a', 'X', 1.00, 1.00000000000000000000001), ('b', 'X', 1, 1.5), ('c', 'X', 1, 2), ('d', "
      "'y', 2, NULL)");
  rig.catch_up();
  const std::vector<std::string> queries{"SELECT sum(n), avg(n) FROM t", "SELECT g, count(*) FROM t GROUP BY g",
                                         "SELECT name, sum(n) FROM t GROUP BY name", "SELECT id, n FROM t"};
  for (std::size_t view = 0; view < queries.size(); ++view)
    rig.home.rgsci(fmt::format("ADD MVIEW rep, public.m{}, AS {}", view, queries[view]));
  for (const char* statement : {"DELETE FROM t WHERE id = 'a'", "UPDATE t SET n = 3, id = 'B' WHERE id = 'b'",
                                "UPDATE t SET name = 'Y' WHERE id = 'd'"}) {
    rig.source.sql(statement);
    rig.catch_up();
    for (std::size_t view = 0; view < queries.size(); ++view) {
      const std::string said = rig.home.rgsci(fmt::format("REFRESH MVIEW rep, public.m{}", view));
      if (view == 0 || view == 3) {
        EXPECT_THAT(said, HasSubstr("fast"));
      }
      EXPECT_EQ(rig.ask(fmt::format("TABLE m{} ORDER BY 1", view)), rig.ask(queries[view] + " ORDER BY 1"))
          << statement;
    }
  }
}

}  // namespace
}  // namespace redogate::test
