// Sequences and large objects.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Objects, SequencesStayAheadOfEveryNumberInUse) {
  const Pair pair{
      "SEQUENCE public.named;", Cluster::shared_source(),
      "CREATE TABLE up (id serial PRIMARY KEY); CREATE TABLE down (id int GENERATED ALWAYS AS IDENTITY (INCREMENT -3));"
      "CREATE SEQUENCE named; CREATE SCHEMA far; CREATE SEQUENCE far.unnamed"};
  pair.target.sql("ALTER SEQUENCE up_id_seq RENAME TO its_own_name");
  pair.source.sql(
      "INSERT INTO up SELECT FROM generate_series(1, 100); INSERT INTO down SELECT FROM generate_series(1, 100)");
  pair.source.sql("BEGIN; SELECT setval('named', 500), nextval('far.unnamed'); ROLLBACK");
  pair.home.once("ext");  // That value has to last until a commit comes.
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT nextval('its_own_name') > 100, nextval('down_id_seq') < -298, nextval('named'), "
                            "nextval('far.unnamed')"),
            "t|t|501|1");
  pair.target.sql("SELECT setval('named', 9000)");
  pair.source.sql("SELECT setval('named', 600)");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT nextval('named')"), "9001");
}

TEST(Objects, ARestartOfASequenceCountsOnlyIfItCommits) {
  const Pair pair{"", Cluster::shared_source(), "CREATE TABLE t (id serial PRIMARY KEY)"};
  pair.source.sql("INSERT INTO t SELECT FROM generate_series(1, 50)");
  pair.source.sql("BEGIN; TRUNCATE t RESTART IDENTITY; ROLLBACK");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT nextval('t_id_seq') > 50"), "t");
  pair.source.sql("TRUNCATE t RESTART IDENTITY");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT nextval('t_id_seq')"), "1");
}

TEST(Objects, ASequenceGoesBackOnlyIfItsTableHasNoRowsThatTheSourceLacks) {
  const Pair pair{
      "", Cluster::shared_source(),
      "CREATE TABLE plain (id serial); CREATE TABLE history (id serial); CREATE TABLE left_out (id serial)"};
  pair.home.replicat_parameters(pair.target.conninfo(), "MAPEXCLUDE public.left_out",
                                "MAP public.history, TARGET public.history, IGNOREDELETES;\nMAP public.p*, TARGET "
                                "public.*;\nMAP public.l*, TARGET public.*;");
  for (const char* value : {"500", "7"}) {
    pair.source.sql(fmt::format("SELECT setval(oid, {}) FROM pg_class WHERE relkind = 'S'", value));
    pair.catch_up();
  }
  EXPECT_EQ(pair.target.sql("SELECT nextval('plain_id_seq'), nextval('history_id_seq'), nextval('left_out_id_seq')"),
            "8|501|1");
}

TEST(Objects, ASkippedTransactionStillMovesItsSequence) {
  const Pair pair{"", Cluster::shared_source(), "CREATE TABLE t (id serial PRIMARY KEY)"};
  const std::string insert = "INSERT INTO t DEFAULT VALUES";
  pair.source.sql(insert);
  const std::string position = pair.source.sql("SELECT pg_current_wal_lsn() - 1");
  pair.source.sql(insert);  // Its number was logged with the first.
  pair.home.once("ext");
  pair.home.rgsci("START rep AFTERCSN " + position);
  wait_for("the second row", [&] { return pair.target.sql("TABLE t") == "2"; });
  EXPECT_EQ(pair.target.sql("SELECT nextval('t_id_seq') > 2"), "t");
}

TEST(Objects, ASequenceThatGetsItsOwnerLaterBringsItsValue) {
  const Pair pair{"DDL"};
  pair.source.sql("CREATE SEQUENCE late; SELECT setval('late', 100)");
  pair.catch_up();
  pair.source.sql("ALTER SEQUENCE late OWNED BY ledger.id");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT nextval('late')"), "101");
}

TEST(Objects, SequencesThatMappedTablesUseNeedNoParameter) {
  const Pair pair{"", Cluster::shared_source(), R"(
      CREATE SCHEMA far; CREATE SEQUENCE far.named; CREATE SEQUENCE far.typed; CREATE SEQUENCE far.unused;
      CREATE TABLE far.other (id serial); CREATE DOMAIN number AS int DEFAULT nextval('far.typed');
      CREATE TABLE t (a int DEFAULT nextval('far.named'), b number, c int DEFAULT nextval('far.other_id_seq')))"};
  pair.home.replicat_parameters(pair.target.conninfo(), "", "MAP public.t, TARGET public.t;");
  pair.source.sql("INSERT INTO t DEFAULT VALUES; SELECT nextval('far.unused')");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("INSERT INTO t DEFAULT VALUES RETURNING least(a, b, c) > 1, nextval('far.unused')"), "t|1");
}

TEST(Objects, ASequenceThatStandsStillBringsItsValue) {
  const std::string table = "CREATE TABLE t (id serial PRIMARY KEY);";
  const Database source = Cluster::shared_source().create(table + "SELECT setval('t_id_seq', 70)");
  source.sql("CHECKPOINT");
  const Database target = Cluster::shared_target().create(table);
  const TestHome home;
  home.add_extract(source);
  home.add_replicat(target.conninfo());
  source.sql("INSERT INTO t VALUES (1)");
  home.once("ext");
  home.once("rep");
  EXPECT_EQ(target.sql("SELECT nextval('t_id_seq')"), "71");
}

TEST(Objects, ASequenceThatTheTargetLacksOrRefusesIsNamed) {
  const Pair pair{"", Cluster::shared_source(), "CREATE TABLE a (id serial); CREATE TABLE b (id serial)"};
  pair.target.sql("DROP SEQUENCE a_id_seq CASCADE; ALTER SEQUENCE b_id_seq MAXVALUE 5");
  pair.source.sql("INSERT INTO a DEFAULT VALUES");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.once("rep"), HasSubstr("the target has no sequence public.a_id_seq"));
  pair.source.sql("INSERT INTO b DEFAULT VALUES");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("sequence public.b_id_seq the value 33"));
}

TEST(Objects, LargeObjectsEndUpEqualAfterRandomWritesAndTruncations) {
  const Pair pair{"GETLARGEOBJECTS"};
  std::mt19937 random{5};
  const auto place = [&] { return random() % 2 == 0 ? random() % 12 * 2048 : random() % 25'000; };
  postgres::Connection source = pair.source.connect();
  const std::string contents =
      "SELECT oid, length(lo_get(oid)), md5(lo_get(oid)) FROM pg_largeobject_metadata ORDER BY 1";
  for (int round = 0; round < 12; ++round) {
    source.execute(
        "SELECT lo_create(id) FROM generate_series(70000, 70019) id WHERE id NOT IN (SELECT oid::int FROM "
        "pg_largeobject_metadata)");
    if (round % 3 == 0) source.execute("CHECKPOINT");
    source.execute("BEGIN");
    for (int count = 0; count < 60; ++count) {
      const auto id = 70'000 + random() % 20;
      for (auto left = 1 + random() % 3; left > 0; --left) {
        source.execute(random() % 3 == 0 ? fmt::format("SELECT lo_truncate(lo_open({}, 131072), {})", id, place())
                                         : fmt::format("SELECT lo_put({}, {}, (SELECT string_agg(sha256(int4send(k * "
                                                       "{})), '') FROM generate_series(1, {}) k))",
                                                       id, place(), random() % 3, 1 + random() % 150));
      }
    }
    source.execute(fmt::format("SELECT lo_unlink({}); {}", 70'000 + random() % 20, round == 4 ? "ROLLBACK" : "COMMIT"));
    pair.catch_up();
    ASSERT_EQ(pair.target.sql(contents), pair.source.sql(contents)) << "round " << round;
  }
  EXPECT_THAT(pair.home.trail(), testing::AllOf(HasSubstr("LOB WRITE"), HasSubstr("LOB TRIM"), HasSubstr("LOB ERASE")));
}

TEST(Objects, LargeObjectsOfOtherTablesAreNotTakenUnasked) {
  const Pair pair{"", Cluster::shared_source(),
                  "CREATE TABLE t (scan oid); CREATE SCHEMA secret; CREATE TABLE secret.t (scan oid)"};
  pair.source.sql("INSERT INTO secret.t VALUES (lo_from_bytea(70000, 'abc'))");
  EXPECT_THAT(pair.home.once("ext"), HasSubstr("add GETLARGEOBJECTS"));
  EXPECT_THAT(pair.home.trail(), Not(HasSubstr("LOB")));
  EXPECT_THAT(pair.home.try_rgsci("INSTANTIATE " + kPair).err, HasSubstr("GETLARGEOBJECTS"));
  pair.home.extract_parameters(pair.source, "GETLARGEOBJECTS");
  pair.source.sql("SELECT lo_put(70000, 1, 'x')");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("LOB WRITE of large object 70000"));
  pair.home.replicat_parameters(pair.target.conninfo(), "IGNORELARGEOBJECTS");
  EXPECT_THAT(pair.home.once("rep"), HasSubstr("large object 70000 is skipped"));
}

TEST(Objects, LargeObjectsKeepTheirOwnersGrantsAndComments) {
  const Pair pair;
  const auto make = [&](int id) {
    pair.source.sql(fmt::format(
        "SELECT lo_from_bytea({0}, 'abc'); ALTER LARGE OBJECT {0} OWNER TO keeper; COMMENT ON LARGE OBJECT {0} IS "
        "'it''s';"
        "GRANT SELECT ON LARGE OBJECT {0} TO PUBLIC; GRANT UPDATE ON LARGE OBJECT {0} TO editor WITH GRANT OPTION",
        id));
  };
  const std::string all =
      "SELECT oid, lo_get(oid), lomowner::regrole, ARRAY(SELECT unnest(lomacl)::text ORDER BY 1), "
      "obj_description(oid, 'pg_largeobject') FROM pg_largeobject_metadata WHERE oid > 100 ORDER BY 1";
  pair.source.sql("CREATE ROLE keeper; CREATE ROLE editor");
  pair.target.sql("SELECT lo_from_bytea(100, 'its own')");
  make(70001);
  make(70002);
  pair.home.rgsci("INSTANTIATE " + kPair);
  EXPECT_EQ(pair.target.sql(all), pair.source.sql(all));
  make(70003);
  pair.source.sql("REVOKE SELECT ON LARGE OBJECT 70001 FROM PUBLIC; COMMENT ON LARGE OBJECT 70001 IS NULL");
  pair.source.sql("SELECT lo_unlink(70002)");
  const std::string out_of_line = pair.source.sql("SELECT string_agg(md5(n::text), '') FROM generate_series(1, 999) n");
  pair.source.sql("COMMENT ON LARGE OBJECT 70003 IS '" + out_of_line + "'");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql(all), pair.source.sql(all));
  pair.source.sql("SELECT lo_unlink(70003)");
  pair.home.rgsci("INSTANTIATE " + kPair + ", REPLACE");
  EXPECT_EQ(pair.target.sql(all), pair.source.sql(all));
  EXPECT_EQ(pair.target.sql("SELECT encode(lo_get(100), 'escape')"), "its own");
}

TEST(Objects, ALargeObjectNeverLandsOnAnother) {
  const Pair pair{"", Cluster::shared_source(), kLedger + "SELECT lo_from_bytea(70000, 'old')"};
  pair.target.sql("SELECT lo_unlink(70000), lo_from_bytea(70001, 'its own')");
  pair.source.sql("SELECT lo_put(70000, 1, 'x')");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("70000, which the target never got"));
  pair.home.replicat_parameters(pair.target.conninfo(), "HANDLECOLLISIONS");
  EXPECT_THAT(pair.home.once("rep"), HasSubstr("never got large object 70000"));
  pair.source.sql("SELECT lo_from_bytea(70001, 'new')");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("an object of its own"));
  EXPECT_EQ(pair.target.sql("SELECT oid, encode(lo_get(oid), 'escape') FROM pg_largeobject_metadata"), "70001|its own");
}

TEST(Objects, TwoReplicatsOfOneSourceShareItsLargeObjects) {
  const Pair pair;
  write_file(
      pair.home / "dirprm/rep2.prm",
      fmt::format("REPLICAT rep2\nTARGETDB \"{}\"\nMAP public.none*, TARGET public.*;\n", pair.target.conninfo()));
  pair.home.rgsci("ADD REPLICAT rep2, EXTTRAIL ./dirdat/aa");
  pair.source.sql("SELECT lo_from_bytea(70000, 'abc')");
  pair.source.sql("SELECT lo_put(70000, 1, 'x')");
  pair.catch_up();
  pair.home.once("rep2");
  EXPECT_EQ(pair.target.sql("SELECT encode(lo_get(70000), 'escape')"), "axc");
}

}  // namespace
}  // namespace redogate::test
