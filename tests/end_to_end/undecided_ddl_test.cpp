// With no DDL parameter, a replicat stops before DDL that changes rows or values, and at no other.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/link.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kTable = R"(
    CREATE TYPE e AS ENUM ('old'); CREATE TYPE pair AS (a int, b int);
    CREATE TABLE t (id int PRIMARY KEY, v int, label e, p pair); INSERT INTO t VALUES (1, 10, 'old', (1, 2));
    CREATE TABLE fresh (LIKE t INCLUDING ALL); INSERT INTO fresh VALUES (3);
    CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10); INSERT INTO parts VALUES (1);
    CREATE TABLE high (id int PRIMARY KEY); INSERT INTO high VALUES (11);)";

constexpr std::array kChanges{"ALTER TABLE t ALTER v TYPE int USING v * 100",
                              "ALTER TABLE t ADD u int DEFAULT 5",
                              "ALTER TABLE t DROP v",
                              "ALTER TABLE t RENAME v TO w",
                              "ALTER TYPE e RENAME VALUE 'old' TO 'new'",
                              "ALTER TYPE pair DROP ATTRIBUTE a",
                              "ALTER TABLE fresh RENAME TO stale",
                              "DROP TABLE fresh",
                              "CREATE TABLE more (id int)",
                              "DROP TABLE low",
                              "ALTER TABLE parts DETACH PARTITION low",
                              "ALTER TABLE parts ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
                              "ALTER TABLE fresh SET UNLOGGED"};

std::string state_of(const Database& database) { return database.contents() + database.sql("TABLE parts ORDER BY 1"); }

TEST(UndecidedDdl, StopsTheReplicatUntilItIsToldToApplyIt) {
  for (const std::string change : kChanges) {
    const Link link{kTable, kTable, {}};
    const std::string before = state_of(link.target);
    EXPECT_THAT(link.abend_at(change + "; INSERT INTO t (id) VALUES (2)"), HasSubstr("RG-1331")) << change;
    EXPECT_EQ(state_of(link.target), before) << change;
    link.home.replicat_parameters(link.target.conninfo(), "DDL INCLUDE MAPPED");
    link.home.once("rep");
    EXPECT_EQ(state_of(link.target), state_of(link.source)) << change;
  }
}

TEST(UndecidedDdl, PassesOnceTheTargetHasIt) {
  for (const std::string change : kChanges) {
    const Link link{kTable, kTable, {}};
    link.abend_at(change + "; INSERT INTO t (id) VALUES (2)");
    link.target.sql(change);
    link.home.once("rep");
    EXPECT_EQ(state_of(link.target), state_of(link.source)) << change;
  }
}

TEST(UndecidedDdl, DoesNotPassIfTheTargetsOwnGaveOtherValues) {
  for (const char* value : {"random()", "pg_backend_pid()"}) {
    const std::string change = fmt::format("ALTER TABLE t ADD u float8 DEFAULT {};", value);
    const Link link{kTable, kTable + change, {}};
    EXPECT_THAT(link.abend_at(change), AllOf(HasSubstr("RG-1331"), HasSubstr("public.t"))) << value;
  }
}

TEST(UndecidedDdl, IsLeftOutOnPurposeWithItsRows) {
  const Link link{kTable, kTable, {.replicat = "DDL EXCLUDE ALL"}};
  link.carry("ALTER TABLE t ALTER v TYPE int USING v * 100; DROP TABLE low; INSERT INTO t VALUES (2, 20)");
  EXPECT_EQ(link.target.sql("SELECT v FROM t UNION ALL TABLE parts ORDER BY 1"), "1 10 20");
}

TEST(UndecidedDdl, ThatChangesNoValueIsNeitherAppliedNorInTheWay) {
  const Link link{kTable, kTable, {}};
  link.carry(
      R"(CREATE INDEX i ON t (v); ALTER TABLE t ADD CHECK (v > 0), ALTER v SET DEFAULT 1; CREATE VIEW w AS SELECT id FROM t;
                CREATE SCHEMA other; CREATE TABLE other.t (id int); CREATE TEMP TABLE scratch (id int);
                ALTER TYPE e ADD VALUE 'more'; ALTER TABLE t ALTER v TYPE int8; INSERT INTO t VALUES (2))");
  EXPECT_EQ(link.target.contents(), link.source.contents());
  EXPECT_THAT(link.target.sql("SELECT indexname FROM pg_indexes WHERE tablename = 't'"), "t_pkey");
}

TEST(UndecidedDdl, StopsWhereItCannotGoThroughEvenIfDdlIsOn) {
  const std::string target =
      "CREATE TYPE e AS ENUM ('old'); CREATE TABLE t (id int, v int, label text, p text); INSERT INTO t VALUES (1, 10, "
      "'old')";
  for (const char* clause :
       {"public.t, COLMAP (USEDEFAULTS, v = v)", "public.t, INSERTALLRECORDS", "cdc.t, CHANGETABLE (NEW)"}) {
    for (const char* change : {"DROP TABLE t", "ALTER TYPE e RENAME VALUE 'old' TO 'new'"}) {
      const std::string maps = fmt::format("MAP public.t, TARGET {};", clause);
      const Link link{kTable, target, {.extract = "DDL", .maps = maps}};
      EXPECT_THAT(link.abend_at(change), HasSubstr("RG-1331")) << clause << change;
      link.home.replicat_parameters(link.target.conninfo(), "DDLERROR 0A000 DISCARD", maps);
      link.home.once("rep");
      EXPECT_THAT(read_file(link.home / "dirrpt/rep.dsc"), HasSubstr("public.t"));
    }
  }
}

TEST(UndecidedDdl, AColumnThatTheMapLeavesOutIsNoConcern) {
  const Link link{
      kTable, "CREATE TABLE t (id int PRIMARY KEY)", {.maps = "MAP public.t, TARGET public.t, COLMAP (USEDEFAULTS);"}};
  link.carry("ALTER TABLE t ADD u int DEFAULT 5, DROP v; INSERT INTO t VALUES (2)");
  EXPECT_EQ(link.target.sql("TABLE t"), "2");
}

TEST(UndecidedDdl, ALabelIsRenamedInAColumnOfText) {
  const std::string table =
      "CREATE TYPE e AS ENUM ('old'); CREATE TABLE t (id int PRIMARY KEY, v {}); INSERT INTO t VALUES (1, 'old')";
  const Link link{fmt::format(fmt::runtime(table), "e"), fmt::format(fmt::runtime(table), "text"), {.extract = "DDL"}};
  link.carry("ALTER TYPE e RENAME VALUE 'old' TO 'new'");
  EXPECT_EQ(link.target.sql("TABLE t"), "1|new");
}

TEST(UndecidedDdl, ARewriteThatTheParametersKeepOutStopsTheReplicat) {
  for (const bool in_extract : {true, false}) {
    const Link link{
        kTable,
        kTable,
        {.extract = in_extract ? "DDL\nIGNOREDELETES" : "DDL", .replicat = in_extract ? "" : "IGNOREDELETES"}};
    EXPECT_THAT(link.abend_at("ALTER TABLE t ALTER v TYPE int USING v * 100"), HasSubstr("RG-1331"));
    link.home.replicat_parameters(link.target.conninfo(), "IGNORERELOADS");
    link.home.once("rep");
    EXPECT_EQ(link.target.sql("SELECT v FROM t"), "10");
  }
}

TEST(UndecidedDdl, ADdlParameterFromBeforeTheRecordDropsNothingThatWasKept) {
  const Link link{kTable, kTable, {.replicat = "DDL INCLUDE MAPPED"}};
  link.carry("INSERT INTO t VALUES (2)");
  link.target.sql("TRUNCATE redogate.checkpoint_loads");  // As 0.1.0 left it.
  EXPECT_THAT(link.abend_at("DROP TABLE fresh"), HasSubstr("RG-1331"));
  link.home.replicat_parameters(link.target.conninfo(), "DDL INCLUDE MAPPED INCLUDE MAPPED OBJNAME *.*");
  link.home.once("rep");
  EXPECT_THAT(link.target.contents(), Not(HasSubstr("fresh")));
}

TEST(UndecidedDdl, AnExclusionSwitchesNothingElseOn) {
  const Link link{kTable, kTable, {.replicat = "DDL EXCLUDE OBJNAME public.t"}};
  link.carry("ALTER TABLE t DROP v");
  EXPECT_THAT(link.abend_at("DROP TABLE fresh"), HasSubstr("RG-1331"));
  EXPECT_EQ(link.target.sql("SELECT id FROM fresh"), "3");
}

TEST(UndecidedDdl, NoColumnTakesThePlaceOfOneThatAnExpressionReads) {
  for (const Link::Parameters& parameters :
       {Link::Parameters{.maps = "MAP public.t, TARGET public.t, COLMAP (id = id, v = v);"},
        {.extract = "DDL", .maps = "MAP public.t, TARGET public.t, WHERE (v = 10);"},
        {.extract = "DDL", .tables = "TABLE public.t, WHERE (v = 10);"}}) {
    const std::string setup = kTable + "ALTER TABLE t ADD w int";
    const Link link{setup, setup, parameters};
    EXPECT_THAT(link.abend_at("ALTER TABLE t RENAME v TO old; ALTER TABLE t RENAME w TO v"), HasSubstr("RG-1331"));
  }
}

TEST(UndecidedDdl, APartitionThatTheTargetHasDroppedFirstPasses) {
  for (const char* on_target : {"DROP TABLE low", "ALTER TABLE low RENAME TO other"}) {
    const Link link{kTable, kTable + on_target, {}};
    link.capture("DROP TABLE low");
    EXPECT_EQ(link.home.try_once("rep").status == 0, link.target.sql("TABLE parts").empty()) << on_target;
  }
}

}  // namespace
}  // namespace redogate::test
