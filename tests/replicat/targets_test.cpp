#include <gmock/gmock.h>

#include "tests/support/target_bench.h"

namespace redogate::test {
namespace {

using enum Operation;
using testing::HasSubstr;

class Targets : public testing::TestWithParam<TargetKind> {
 protected:
  bool on_postgres() const { return GetParam() == TargetKind::kPostgres; }
  void create_table_with_trigger_and_cascade() {
    bench.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE); "
        "CREATE TABLE audit (id int); INSERT INTO t VALUES (1, 'a'); INSERT INTO child VALUES (1)");
    bench.sql(on_postgres() ? "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES "
                              "(OLD.id); RETURN OLD; END';"
                              "CREATE TRIGGER g AFTER DELETE ON t FOR EACH ROW EXECUTE FUNCTION f()"
                            : "CREATE TRIGGER g AFTER DELETE ON t BEGIN INSERT INTO audit VALUES (OLD.id); END");
  }
  std::string children_and_audits() {
    return bench.sql("SELECT (SELECT count(*) FROM child), (SELECT count(*) FROM audit)");
  }

  TargetBench bench{GetParam()};
  TablePointer table = make_table("t", "It", {"id", "v"});
};

TEST_P(Targets, KeepTriggersAndCascadesOff) {
  create_table_with_trigger_and_cascade();
  EXPECT_EQ(bench.apply({{{kDelete, table, {"1"}, {}}}}).transactions, 1);
  EXPECT_EQ(children_and_audits(), "1|0");
}

TEST_P(Targets, LetThemFireWhenTold) {
  create_table_with_trigger_and_cascade();
  bench.settings().replicat.target.suppress_triggers = false;
  bench.apply({{{kDelete, table, {"1"}, {}}}});
  EXPECT_EQ(children_and_audits(), "0|1");
}

TEST_P(Targets, DeferConstraintsWhenTold) {
  bench.sql("CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE child (id int REFERENCES t DEFERRABLE)");
  bench.settings().replicat.target.suppress_triggers = false;
  const std::vector<MadeChange> child_first{{kInsert, make_table("child", "i", {"id"}), {}, {"1"}},
                                            {kInsert, table, {}, {"1", "a"}}};
  EXPECT_TRUE(bench.apply({child_first}).abend);
  bench.settings().replicat.target.defer_constraints = true;
  EXPECT_FALSE(bench.apply({child_first}).abend);
}

TEST_P(Targets, StopASecondWriter) {
  const auto first = bench.open();
  const auto second = bench.open();
  first->begin({}, {{1, {10}}});
  first->commit();
  try {
    second->begin({}, {{1, {10}}});
    second->commit();
    FAIL() << "both committed";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Code::kSecondWriter);
  }
}

TEST_P(Targets, NameAMissingColumn) {
  bench.sql("CREATE TABLE t (id int PRIMARY KEY)");
  const auto result = bench.apply({{{kInsert, table, {}, {"1", "a"}}}});
  ASSERT_TRUE(result.abend);
  EXPECT_EQ(result.abend->code(), Code::kTargetColumnMissing);
  EXPECT_THAT(result.abend->what(), HasSubstr("column v"));
}

TEST_P(Targets, TakeAnyNameAndValueAsText) {
  bench.sql(R"(CREATE TABLE "a""; --" ("i'd" int PRIMARY KEY, "$1 ?" text))");
  const TablePointer odd = make_table("a\"; --", "It", {"i'd", "$1 ?"});
  bench.apply({{{kInsert, odd, {}, {"1", ""}}}, {{kUpdate, odd, {"1"}, {"2", "'); DROP TABLE x; \\"}}}});
  EXPECT_EQ(bench.sql(R"(SELECT * FROM "a""; --")"), "2|'); DROP TABLE x; \\");
}

TEST_P(Targets, ChangeOneOfSeveralEqualRowsAndMatchNulls) {
  bench.sql("CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, NULL), (1, NULL), (1, NULL)");
  const TablePointer keyless = make_table("t", "it", {"id", "v"});
  bench.apply({{{kUpdate, keyless, {"1", "NULL"}, {"2", "b"}}, {kDelete, keyless, {"1", "NULL"}, {}}}});
  EXPECT_EQ(bench.sql("SELECT * FROM t ORDER BY id"), "1|NULL 2|b");
}

TEST_P(Targets, ApplyLargeSetsAndLeaveTheirOwnColumnsAlone) {
  bench.sql("CREATE TABLE t (own int DEFAULT 7, v text, id int PRIMARY KEY)");
  std::vector<MadeChange> inserts;
  std::vector<MadeChange> updates;
  for (int id = 1; id <= 500; ++id) {
    inserts.push_back({kInsert, table, {}, {std::to_string(id), id % 2 == 0 ? "NULL" : "a"}});
    updates.push_back({id % 5 == 0 ? kDelete : kUpdate, table, {std::to_string(id)}, {std::to_string(id), "b"}});
  }
  EXPECT_EQ(bench.apply({inserts}).fallbacks, 0);
  EXPECT_EQ(bench.sql("SELECT count(*), count(v), sum(own) FROM t"), "500|250|3500");
  EXPECT_EQ(bench.apply({updates}).fallbacks, 0);
  EXPECT_EQ(bench.sql("SELECT count(*), min(v), sum(own) FROM t"), "400|b|2800");
}

INSTANTIATE_TEST_SUITE_P(Each, Targets, testing::Values(TargetKind::kPostgres, TargetKind::kSqlite));

TEST(PostgresTargets, ConvertToOtherTypesButNeverCutAValueShort) {
  TargetBench bench{TargetKind::kPostgres};
  const TablePointer table = make_table("t", "It", {"id", "v"});
  bench.sql("CREATE DOMAIN short AS varchar(3); CREATE TABLE t (id numeric PRIMARY KEY, v short)");
  bench.apply({{{kInsert, table, {}, {"1", "abc"}}, {kUpdate, table, {"1"}, {"2", "de"}}}});
  EXPECT_EQ(bench.apply({{{kUpdate, table, {}, {"2", "toolong"}}}}).abend.value().code(), Code::kChangeRefused);
  EXPECT_EQ(bench.sql("SELECT * FROM t"), "2|de");
}

TEST(PostgresTargets, WriteIdentityColumnsAndLeaveGeneratedOnesToTheServer) {
  TargetBench bench{TargetKind::kPostgres};
  const TablePointer table = make_table("t", "Iit", {"id", "twice", "v"});
  bench.sql(
      "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED, "
      "v text)");
  bench.apply({{{kInsert, table, {}, {"5", "10", "large"}}}, {{kUpdate, table, {"5"}, {"6", "12", "UNCHANGED"}}}});
  EXPECT_EQ(bench.sql("SELECT * FROM t"), "6|12|large");
}

TEST(SqliteTargets, DoNotMakeADroppedTableAnew) {
  TargetBench bench{TargetKind::kSqlite};
  const TablePointer table = make_table("t", "I", {"id"});
  bench.apply({{{kInsert, table, {}, {"1"}}}});
  bench.sql("DROP TABLE t");
  EXPECT_EQ(bench.apply({{{kInsert, table, {}, {"2"}}}}).abend.value().code(), Code::kTargetTableMissing);
}

TEST(SqliteTargets, DoNotTurnTextIntoAnotherNumber) {
  TargetBench bench{TargetKind::kSqlite};
  const TablePointer table = make_table("t", "It", {"id", "v"});
  bench.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, v STRING)");
  const auto result = bench.apply(
      {{{kInsert, table, {}, {"1", "7"}}, {kInsert, table, {}, {"2", "1-2"}}}, {{kInsert, table, {}, {"3", "007"}}}});
  EXPECT_THAT(result.abend.value().what(), HasSubstr("'007' into a number"));
  EXPECT_EQ(bench.sql("SELECT v FROM t"), "7 1-2");
}

TEST(SqliteTargets, RefuseToMixTwoTablesInOneName) {
  TargetBench bench{TargetKind::kSqlite};
  const auto result = bench.apply(
      {{{kInsert, make_table("t", "I", {"id"}), {}, {"1"}}}, {{kInsert, make_table("T", "I", {"id"}), {}, {"2"}}}});
  EXPECT_THAT(result.abend.value().what(), HasSubstr("would share"));
  EXPECT_EQ(bench.sql("SELECT * FROM t"), "1");
}

}  // namespace
}  // namespace redogate::test
