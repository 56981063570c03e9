// A TRUNCATE, a reload or a DROP spares what came from elsewhere, and no table is fed from itself.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/link.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const std::string kKeys = "CREATE TABLE t (id int PRIMARY KEY);";
const std::string kIds = "SELECT id FROM t ORDER BY 1";

std::string range(int number) { return fmt::format("MAP public.t, TARGET public.t, FILTER (@RANGE ({}, 2));", number); }

TEST(SharedTables, EachRangeTruncatesItsOwnRows) {
  const std::string filled = kKeys + "INSERT INTO t SELECT generate_series(101, 120)";
  const Link link{filled, filled, {.maps = range(1)}};
  link.add_replicat("rep2", range(2));
  link.carry("UPDATE t SET id = id; TRUNCATE t; INSERT INTO t SELECT generate_series(1, 10)");
  link.home.once("rep2");
  EXPECT_EQ(link.target.sql(kIds), "1 2 3 4 5 6 7 8 9 10");
}

TEST(SharedTables, EachRangeTruncatesItsOwnRowsInSqlite) {
  const Link link{kKeys, "", {}};
  link.home.replicat_parameters("sqlite:t.db", "", range(1));
  write_file(link.home / "dirprm/rep2.prm", "REPLICAT rep2\nTARGETDB \"sqlite:t.db\"\n" + range(2));
  link.home.rgsci("ADD REPLICAT rep2, EXTTRAIL ./dirdat/aa");
  link.carry("INSERT INTO t SELECT generate_series(101, 120); TRUNCATE t; INSERT INTO t SELECT generate_series(1, 10)");
  link.home.once("rep2");
  EXPECT_EQ(run_well({{"sqlite3", link.home / "t.db", "SELECT count(*), sum(id) FROM t"}}), "10|55\n");
}

TEST(SharedTables, RowsOfAnotherDatabaseSurviveATruncateADropAReloadAndAReplace) {
  for (const char* change : {"TRUNCATE t", "DROP TABLE t", "ALTER TABLE t ALTER id TYPE int8"}) {
    const Link east{kKeys, kKeys, {.extract = "DDL"}};
    const Link west{Cluster::shared_source().create(kKeys), east.target, {}};
    west.carry("INSERT INTO t VALUES (2)");
    east.carry("INSERT INTO t VALUES (1)");
    EXPECT_THAT(east.abend_at(change), HasSubstr("of database " + west.source.name)) << change;
    if (change[0] == 'T') {
      EXPECT_THAT(east.home.try_rgsci("INSTANTIATE " + kPair + ", REPLACE").err, HasSubstr("RG-1330"));
    }
    EXPECT_EQ(east.target.sql(kIds), "1 2") << change;
  }
}

TEST(SharedTables, RowsFromBeforeTheRecordMayBeThoseOfAnyReplicatWhoseMapReachesThem) {
  const Link east{kKeys, kKeys + "INSERT INTO t VALUES (2)", {}};
  const Link west{Cluster::shared_source().create(kKeys + "INSERT INTO t VALUES (2)"), east.target, {}};
  west.carry();
  const std::string abend = east.abend_at("TRUNCATE t");
  ASSERT_THAT(abend, AllOf(HasSubstr("RG-1330"), HasSubstr(west.source.name)));
  EXPECT_EQ(east.target.sql(kIds), "2");
  east.target.sql(abend.substr(abend.find("INSERT INTO")));
  east.home.once("rep");
  EXPECT_EQ(east.target.sql(kIds), "");
}

TEST(SharedTables, AReplicatWithAnotherCheckpointTableIsKnownToo) {
  const Link east{kKeys, kKeys, {}};
  const Link west{Cluster::shared_source().create(kKeys), east.target, {}};
  west.home.rgsci("DELETE rep !\nADD REPLICAT rep, EXTTRAIL ./dirdat/aa, CHECKPOINTTABLE books.positions");
  west.carry("INSERT INTO t VALUES (2)");
  EXPECT_THAT(east.abend_at("TRUNCATE t"), HasSubstr("RG-1330"));
  EXPECT_EQ(east.target.sql(kIds), "2");
}

TEST(SharedTables, MergedTablesAreKnownWithoutStatisticsOrDefinitionFiles) {
  const std::string sources = "CREATE TABLE s1 (id int PRIMARY KEY); CREATE TABLE s2 (id int PRIMARY KEY)";
  const Link link{sources, kKeys, {.maps = "MAP public.s?, TARGET public.t;"}};
  link.carry("INSERT INTO s1 VALUES (1); TRUNCATE s1");
  link.carry("INSERT INTO s2 VALUES (2); TRUNCATE s1, s2");
  link.carry("INSERT INTO s2 VALUES (3)");
  link.capture("TRUNCATE s1");
  std::filesystem::remove_all(link.home / "dirpcs");
  std::filesystem::create_directory(link.home / "dirpcs");
  EXPECT_THAT(link.home.abend_of("rep"), AllOf(HasSubstr("RG-1330"), HasSubstr("public.s2")));
  EXPECT_EQ(link.target.sql(kIds), "3");
}

TEST(SharedTables, AReplicatThatIsAddedAgainStillOwnsItsTable) {
  const Link link{kKeys, kKeys, {}};
  link.carry("INSERT INTO t VALUES (1)");
  link.home.rgsci("DELETE rep !");
  const Link again{link.source, link.target, {}};
  again.carry("TRUNCATE t; INSERT INTO t VALUES (2)");
  EXPECT_EQ(link.target.sql(kIds), "2");
}

TEST(SharedTables, ADropSparesTheTargetsOwnObjectAndTakesACopy) {
  const std::string both = kKeys + "CREATE VIEW copy AS TABLE t;";
  const Link link{both + "CREATE UNLOGGED TABLE work (id int); CREATE VIEW w AS TABLE t; CREATE SEQUENCE q",
                  both + R"(CREATE TABLE work AS SELECT 7 AS mine; CREATE VIEW w AS SELECT count(*) FROM t;
                            CREATE SEQUENCE q; CREATE VIEW later AS TABLE t)",
                  {.extract = "DDL"}};
  link.carry("CREATE VIEW later AS TABLE t; CREATE UNLOGGED TABLE made (id int)");
  link.carry("ALTER TABLE work RENAME TO moved");
  link.carry("DROP VIEW copy, w, later; DROP TABLE moved, made; DROP SEQUENCE q");
  // The sequence is captured, so the target's has followed it, as a table would.
  EXPECT_EQ(link.target.sql("SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1"),
            "later t t_pkey w work");
}

TEST(SharedTables, ATableIsNeverFedFromItself) {
  const Database source = Cluster::shared_source().create("CREATE TABLE t (id int); INSERT INTO t VALUES (1)");
  const Link link{source, source, {}};
  link.home.replicat_parameters(source.conninfo() + " application_name=other");
  for (const std::string& command : {"INSTANTIATE " + kPair + ", REPLACE", "VERIFY " + kPair + ", REPAIR"})
    EXPECT_THAT(link.home.try_rgsci(command).err, HasSubstr("RG-1329")) << command;
  EXPECT_THAT(link.abend_at("INSERT INTO t VALUES (2)"), AllOf(HasSubstr("RG-1329"), HasSubstr("public.t")));
  EXPECT_EQ(source.sql(kIds), "1 2");
}

TEST(SharedTables, ACopyOfTheServerIsNotTheSource) {
  Cluster original;
  const Database source = original.create(kKeys);
  Cluster copy{{}, &original};
  copy.stop(SIGINT);
  std::filesystem::remove(copy.data_folder() / "standby.signal");
  copy.start();
  const Link link{source, {&copy, source.name}, {}};
  link.carry("INSERT INTO t VALUES (1)");
  link.home.rgsci("INSTANTIATE " + kPair + ", REPLACE");
  EXPECT_EQ(link.target.sql(kIds), "1");
}

TEST(SharedTables, ARowThatMovesBetweenSubsetsIsNotLost) {
  const std::string table = "CREATE TABLE t (id int PRIMARY KEY, k int, v int)";
  const Link link{table, table, {.maps = "MAP public.t, TARGET public.t, WHERE (k = 1);"}};
  link.add_replicat("rep2", "MAP public.t, TARGET public.t, WHERE (k = 2);");
  link.carry("INSERT INTO t VALUES (1, 1, 0)");
  link.home.once("rep2");
  link.source.sql("UPDATE t SET v = 1");
  link.capture("UPDATE t SET k = 2");
  EXPECT_THAT(link.home.abend_of("rep2"), HasSubstr("RG-1330"));
  link.home.once("rep");
  link.home.once("rep2");
  EXPECT_EQ(link.target.sql("TABLE t"), "1|2|1");
}

TEST(SharedTables, AChangeOutsideTheSubsetSparesAnotherSourcesRow) {
  const Link link{"CREATE TABLE a (id int PRIMARY KEY, k int); CREATE TABLE b (LIKE a INCLUDING ALL)",
                  "CREATE TABLE t (id int PRIMARY KEY, k int)",
                  {.maps = "MAP public.?, TARGET public.t, WHERE (k = 1);"}};
  link.carry("INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 2)");
  EXPECT_THAT(link.abend_at("DELETE FROM b"), HasSubstr("RG-1330"));
  EXPECT_EQ(link.target.sql(kIds), "1");
}

TEST(SharedTables, TablesThatShareANameInTheTrailAreNotTruncatedTogether) {
  const Link link{"CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)",
                  kKeys,
                  {.tables = "TABLE public.a, TARGET public.t; TABLE public.b, TARGET public.t;"}};
  link.carry("INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)");
  EXPECT_THAT(link.abend_at("TRUNCATE a"), HasSubstr("TRUNCATE"));
  EXPECT_EQ(link.target.sql(kIds), "1 2");
}

TEST(SharedTables, ATableThatTheTargetHadFirstKeepsItsRows) {
  const Link link{"", "CREATE TABLE t AS SELECT 7 id", {.extract = "DDL", .replicat = "DDLERROR 42P07 IGNORE"}};
  link.carry("CREATE TABLE t (id int)");
  link.carry("DROP TABLE t");
  link.carry("CREATE TABLE t (id int); INSERT INTO t VALUES (1)");
  EXPECT_THAT(link.abend_at("TRUNCATE t"), HasSubstr("RG-1330"));
  EXPECT_EQ(link.target.sql(kIds), "1 7");
}

TEST(SharedTables, ReplaceSparesTheRowsOfADeletedReplicatsSource) {
  const Link first{kKeys, kKeys, {}};
  const Link second{Cluster::shared_source().create(kKeys), first.target, {}};
  second.carry("INSERT INTO t VALUES (2)");
  second.home.rgsci("DELETE rep !");
  EXPECT_THAT(first.home.try_rgsci("INSTANTIATE " + kPair + ", REPLACE").err, HasSubstr("RG-1330"));
  EXPECT_EQ(first.target.sql(kIds), "2");
}

TEST(SharedTables, RangesAddAColumnOnceAndSwapNoNamesTwice) {
  for (const std::string ddl : {"", "DDL"}) {
    const Link link{kKeys, kKeys, {.extract = ddl, .maps = range(1)}};
    link.add_replicat("rep2", range(2));
    if (ddl.empty()) link.target.sql("ALTER TABLE t ADD v int, ADD w int");
    link.source.sql("ALTER TABLE t ADD v int, ADD w int");
    link.carry("INSERT INTO t SELECT generate_series(1, 9), 1, 2");
    link.home.once("rep2");
    EXPECT_EQ(link.target.sql("SELECT count(*), sum(v) FROM t"), "9|9");
    EXPECT_THAT(link.abend_at("ALTER TABLE t RENAME v TO x; ALTER TABLE t RENAME w TO v; ALTER TABLE t RENAME x TO w"),
                HasSubstr("public.t"));
  }
}

TEST(SharedTables, AColumnOfOneSourceFillsNoRowsOfAnother) {
  const Link first{kKeys, kKeys, {.extract = "DDL"}};
  const Link second{Cluster::shared_source().create(kKeys), first.target, {}};
  second.carry("INSERT INTO t VALUES (2)");
  EXPECT_THAT(first.abend_at("ALTER TABLE t ADD region text DEFAULT 'eu'"), HasSubstr("0A000"));
}

TEST(SharedTables, ARowMayNotMoveBetweenRanges) {
  const std::string table = "CREATE TABLE t (id int PRIMARY KEY, k int); ALTER TABLE t REPLICA IDENTITY FULL";
  const Link link{table, table, {.maps = "MAP public.t, TARGET public.t, FILTER (@RANGE (1, 2, k));"}};
  link.carry("INSERT INTO t SELECT i, i FROM generate_series(1, 9) i");
  EXPECT_THAT(link.abend_at("UPDATE t SET k = k + 1"), HasSubstr("@RANGE"));
}

}  // namespace
}  // namespace redogate::test
