// Rows of a captured table are never missed in silence, and columns that are to stay out do so.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/link.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kFamily = R"(
    CREATE TABLE t (id int PRIMARY KEY, secret text); CREATE SCHEMA chunks;
    CREATE TABLE chunks.one (PRIMARY KEY (id)) INHERITS (t);)";
const std::string kParts = R"(
    CREATE TABLE t (id int PRIMARY KEY, secret text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);)";

std::string refusal_of(const Database& source, const std::string& tables) {
  const TestHome home;
  home.extract_parameters(source, "", tables);
  return home.try_rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW").err;
}

TEST(CaptureScope, ChildrenFollowTheirParentAndItsColumns) {
  const std::string changes = R"(
      INSERT INTO t VALUES (1, 'hush'); INSERT INTO chunks.one VALUES (2, 'hush'), (3, 'hush');
      CREATE TABLE chunks.two (PRIMARY KEY (id)) INHERITS (t); INSERT INTO chunks.two VALUES (4, 'hush');
      UPDATE t SET id = 5 WHERE id = 2; DELETE FROM t WHERE id = 3)";
  for (const std::string& on_target : {kFamily, std::string{"CREATE TABLE t (id int PRIMARY KEY)"}}) {
    const Link link{kFamily, on_target, {.tables = "TABLE public.t, COLSEXCEPT (secret);"}};
    link.carry(changes);
    EXPECT_EQ(link.target.sql("SELECT id FROM t ORDER BY 1"), "1 4 5");
    EXPECT_THAT(link.home.trail(), Not(HasSubstr("hush")));
    EXPECT_THAT(link.abend_at("TRUNCATE ONLY t"), HasSubstr("RG-1330"));
  }
}

TEST(CaptureScope, AChildGoesToTheTargetsChild) {
  const std::string filled = kFamily + "INSERT INTO chunks.one VALUES (1)";
  const Link link{filled, filled, {.extract = "DDL"}};
  link.carry(
      "UPDATE t SET secret = 'a'; CREATE TABLE chunks.two (more int) INHERITS (t); INSERT INTO chunks.two VALUES (2, "
      "'b', 7)");
  EXPECT_EQ(link.target.sql("SELECT tableoid::regclass, * FROM t ORDER BY id"), "chunks.one|1|a chunks.two|2|b");
  link.carry("TRUNCATE t");
  EXPECT_EQ(link.target.sql("TABLE t"), "");
}

TEST(CaptureScope, ANameThatIsNoColumnIsAnError) {
  for (const char* names : {"secert", "secret, secert"}) {
    const std::string tables = fmt::format("TABLE public.*, COLSEXCEPT ({});", names);
    const Link link{kParts, "", {}};
    EXPECT_THAT(refusal_of(link.source, tables), HasSubstr("secert"));
    link.home.extract_parameters(link.source, "", tables);
    link.source.sql("INSERT INTO t VALUES (1, 'hush')");
    EXPECT_THAT(link.home.abend_of("ext"), HasSubstr("secert"));
    EXPECT_EQ(link.home.trail(), "");
  }
}

TEST(CaptureScope, ATableThatLeavesItsRuleStopsTheExtract) {
  const std::array<std::pair<std::string, const char*>, 3> cases{{{kParts, "ALTER TABLE t DETACH PARTITION low"},
                                                                  {kParts, "ALTER TABLE t RENAME TO u"},
                                                                  {kFamily, "ALTER TABLE chunks.one NO INHERIT t"}}};
  for (const auto& [setup, change] : cases) {
    for (const char* clause : {"COLSEXCEPT (secret)", "WHERE (id > 5)"}) {
      const Link link{setup, "", {.tables = fmt::format("TABLE public.t, {};\nTABLE *.*;", clause)}};
      link.source.sql(change);
      EXPECT_THAT(link.home.abend_of("ext"), HasSubstr("RG-1114")) << change << clause;
    }
  }
}

TEST(CaptureScope, AnotherAccessMethodIsRefusedByName) {
  const std::string method = "CREATE ACCESS METHOD odd TYPE TABLE HANDLER heap_tableam_handler;";
  const std::string table = "CREATE TABLE t (id int) USING odd;";
  EXPECT_THAT(refusal_of(Cluster::shared_source().create(method + table), "TABLE public.*;"),
              AllOf(HasSubstr("public.t"), HasSubstr("odd")));
  const Link link{method, "", {}};
  link.source.sql(table);
  EXPECT_THAT(link.home.abend_of("ext"), AllOf(HasSubstr("public.t"), HasSubstr("odd")));
}

TEST(CaptureScope, ACatalogIsFollowedToAnotherTablespace) {
  Cluster sources{{{"allow_system_table_mods", "on"}}};
  const ScratchFolder space{true};
  sources.admin().sql("CREATE TABLESPACE elsewhere LOCATION '" + space.path().string() + "'");
  const std::string setup = "CREATE TYPE e AS ENUM ('old'); CREATE TABLE t (v e); SELECT lo_from_bytea(7000, 'first')";
  const Link link{sources.create(setup), Cluster::shared_target().create(setup), {.extract = "DDL\nGETLARGEOBJECTS"}};
  link.carry("ALTER TABLE pg_largeobject SET TABLESPACE elsewhere; ALTER TABLE pg_enum SET TABLESPACE elsewhere");
  link.carry("SELECT lo_put(7000, 0, 'F'); ALTER TYPE e RENAME VALUE 'old' TO 'new'; INSERT INTO t VALUES ('new')");
  EXPECT_EQ(link.target.sql("SELECT encode(lo_get(7000), 'escape'), v FROM t"), "First|new");
}

TEST(CaptureScope, EqualBoundsUnderAnotherKeyProveNothing) {
  const std::string table =
      R"(CREATE TABLE t (a text COLLATE "{0}", b text COLLATE "C", PRIMARY KEY (a, b)) PARTITION BY RANGE ({1});
                               CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE) TO ('a');
                               CREATE TABLE high PARTITION OF t FOR VALUES FROM ('a') TO (MAXVALUE))";
  const auto shape = [&](const char* collation, const char* key) {
    return fmt::format(fmt::runtime(table), collation, key);
  };
  for (const std::string& on_target : {shape("und-x-icu", "a"), shape("C", "b")}) {
    const Link link{shape("C", "a"), on_target, {}};
    link.carry("INSERT INTO t VALUES ('Z', 'z'), ('b', 'B')");
    EXPECT_EQ(link.target.sql("SELECT count(*) FROM t"), "2");
    EXPECT_THAT(link.abend_at("TRUNCATE low"), HasSubstr("RG-1330"));
  }
  const Link same{shape("default", "a"), shape("default", "a"), {}};
  same.carry("INSERT INTO t VALUES ('1', 'z'), ('b', 'B'); TRUNCATE low");
  EXPECT_EQ(same.target.sql("SELECT a FROM t"), "b");
}

TEST(CaptureScope, ANewTableEscapesNoRuleOfItsParentOrItsName) {
  for (const auto& [tables, change] :
       {std::pair{"TABLE chunks.new*; TABLE public.t, COLSEXCEPT (secret);",
                  "CREATE TABLE chunks.new () INHERITS (t); INSERT INTO chunks.new VALUES (1, 'hush')"},
        {"TABLE public.t, COLSEXCEPT (secret);",
         R"(DROP TABLE t CASCADE; CREATE TABLE t (id int, "Secret" text); INSERT INTO t VALUES (1, 'hush'))"}}) {
    const Link link{kFamily, "", {.tables = tables}};
    link.source.sql(change);
    for (int start = 0; start < 2; ++start) EXPECT_THAT(link.home.abend_of("ext"), HasSubstr("RG-1124")) << change;
    EXPECT_THAT(link.home.trail(), Not(HasSubstr("hush")));
  }
}

TEST(CaptureScope, TruncateOnlySparesTheCopiedRowsOfAChild) {
  const Link link{kFamily + "INSERT INTO chunks.one VALUES (2)", "CREATE TABLE t AS SELECT 2 id, NULL secret", {}};
  EXPECT_THAT(link.abend_at("TRUNCATE ONLY t"), HasSubstr("RG-1330"));
  EXPECT_EQ(link.target.sql("SELECT id FROM t"), "2");
}

}  // namespace
}  // namespace redogate::test
