// The thirteen cases of docs/replicat.md, on each target, with and without HANDLECOLLISIONS.
#include <gmock/gmock.h>

#include "tests/support/target_bench.h"

namespace redogate::test {
namespace {

using enum Operation;
using testing::AllOf;
using testing::HasSubstr;

const TablePointer& keyed() {
  static const TablePointer table = make_table("t", "Itt", {"id", "v", "u"});
  return table;
}

const TablePointer& keyless() {
  static const TablePointer table = make_table("t", "itt", {"id", "v", "u"});
  return table;
}

struct Case {
  int number;
  std::string target_has;
  MadeChange change;
  std::optional<Code> when_off;
  std::string when_on;  // The rows afterwards; or ABEND.
  std::optional<Counter> counted{};
  bool discarded = false;
};

std::vector<Case> cases() {
  const MadeChange insert{kInsert, keyed(), {}, {"1", "new", "x"}};
  const MadeChange update{kUpdate, keyed(), {}, {"1", "new", "x"}};
  const MadeChange rekey{kUpdate, keyed(), {"1"}, {"2", "new", "x"}};
  const MadeChange remove{kDelete, keyed(), {"1"}, {}};
  const std::string other = "(9,'z','z')";
  using enum Code;
  using enum Counter;
  return {
      {1, other, insert, {}, "1|new|x 9|z|z"},
      {2, "(1,'old','y')", insert, kDuplicateKey, "1|new|x", kInsertCollisions},
      {3, "(9,'z','x')", insert, kDuplicateKey, "ABEND"},
      {4, "(1,'other','y')", update, {}, "1|new|x"},
      {5, other, update, kRowNotFound, "9|z|z", kUpdateCollisions, true},
      {6, "(1,'old','x')", rekey, {}, "2|new|x"},
      {7, other, rekey, kRowNotFound, "2|new|x 9|z|z", kKeyUpdateCollisions},
      {8, "(1,'old','x'),(2,'stale','y')", rekey, kDuplicateKey, "2|new|x", kKeyUpdateCollisions},
      {9, "(2,'stale','y')", rekey, kRowNotFound, "2|new|x", kKeyUpdateCollisions},
      {10, "(1,'old','x')," + other, remove, {}, "9|z|z"},
      {11, other, remove, kRowNotFound, "9|z|z", kDeleteCollisions, true},
      {12, "(1,'new','x')", {kInsert, keyless(), {}, {"1", "new", "x"}}, {}, "1|new|x 1|new|x"},
      {13,
       other,
       {kUpdate, keyless(), {"1", "old", "x"}, {"1", "new", "x"}},
       kRowNotFound,
       "1|new|x 9|z|z",
       kUpdateCollisions},
      {13, other, {kDelete, keyless(), {"1", "old", "x"}, {}}, kRowNotFound, "9|z|z", kDeleteCollisions, true},
  };
}

class Collisions : public testing::TestWithParam<TargetKind> {
 protected:
  void fill(const std::string& values, bool with_key = true) {
    bench.sql(std::string{"DROP TABLE IF EXISTS t; CREATE TABLE t "} +
              (with_key ? "(id int PRIMARY KEY, v text, u varchar(9) UNIQUE)" : "(id int, v text, u text)") +
              "; INSERT INTO t VALUES " + values);
    bench.take_discards();
  }
  std::string rows() { return bench.sql("SELECT * FROM t ORDER BY id"); }
  Toggles& toggles() { return bench.settings().replicat.maps[0].toggles; }

  TargetBench bench{GetParam()};
};

TEST_P(Collisions, AreAbendsThatChangeNothingWithoutTheParameter) {
  for (const Case& one : cases()) {
    SCOPED_TRACE(one.number);
    fill(one.target_has, one.change.table == keyed());
    const std::string before = rows();
    const auto result = bench.apply({{one.change}});
    ASSERT_EQ(result.abend ? std::optional{result.abend->code()} : std::nullopt, one.when_off);
    EXPECT_EQ(rows(), one.when_off ? before : one.when_on);
    EXPECT_EQ(result.transactions, one.when_off ? 0 : 1);
    if (!result.abend) continue;
    EXPECT_THAT(result.abend->what(),
                AllOf(HasSubstr("public.t"), HasSubstr("id = 1"), HasSubstr(to_string(one.change.operation)),
                      HasSubstr("aa000000000, RBA 1"), HasSubstr("Next step")));
  }
}

TEST_P(Collisions, AreResolvedCountedAndRecordedWithIt) {
  toggles().handle_collisions = true;
  for (const Case& one : cases()) {
    SCOPED_TRACE(one.number);
    fill(one.target_has, one.change.table == keyed());
    const auto result = bench.apply({{one.change}});
    ASSERT_EQ(result.abend ? "ABEND" : rows(), one.when_on);
    EXPECT_EQ(result.counts.collisions(), one.counted ? 1 : 0);
    EXPECT_EQ(result.counts[one.counted.value_or(Counter::kIgnored)], one.counted ? 1 : 0);
    EXPECT_EQ(result.counts[Counter::kDiscards], one.discarded ? 1 : 0);
    EXPECT_EQ(has(bench.take_discards(), "dropped by HANDLECOLLISIONS"), one.discarded);
  }
}

TEST_P(Collisions, TakeUnchangedValuesFromTheOldRowOrElseNameThem) {
  toggles().handle_collisions = true;
  const MadeChange rekey{kUpdate, keyed(), {"1"}, {"2", "UNCHANGED", "x"}};
  fill("(1,'large','x'),(2,'stale','y')");
  bench.apply({{rekey}});
  EXPECT_EQ(rows(), "2|large|x");
  EXPECT_EQ(bench.take_discards(), "");

  fill("(9,'z','z')");
  bench.apply({{rekey}});
  EXPECT_EQ(rows(), "2|NULL|x 9|z|z");
  EXPECT_THAT(bench.take_discards(), HasSubstr("unchanged columns v"));
}

TEST_P(Collisions, SettingAKeyToItselfIsNoKeyUpdate) {
  toggles().handle_collisions = true;
  fill("(9,'z','z')");
  bench.apply({{{kUpdate, keyed(), {"1", "old", "x"}, {"1", "new", "x"}}}});
  EXPECT_EQ(rows(), "9|z|z");
}

TEST_P(Collisions, InsertMissingUpdatesInserts) {
  toggles().insert_missing_updates = true;
  fill("(9,'z','z')");
  bench.apply({{{kUpdate, keyed(), {}, {"1", "new", "x"}}}});
  EXPECT_EQ(rows(), "1|new|x 9|z|z");
}

TEST_P(Collisions, TheTransactionsBeforeAnAbendAreCommitted) {
  fill("(9,'z','z')");
  const auto result = bench.apply({{{kInsert, keyed(), {}, {"1", "a", "a"}}},
                                   {{kInsert, keyed(), {}, {"2", "b", "b"}}, {kDelete, keyed(), {"7"}, {}}},
                                   {{kInsert, keyed(), {}, {"3", "c", "c"}}}});
  EXPECT_EQ(result.transactions, 1);
  EXPECT_EQ(rows(), "1|a|a 9|z|z");
}

INSTANTIATE_TEST_SUITE_P(Each, Collisions,
                         testing::Values(TargetKind::kPostgres, TargetKind::kSqlite, TargetKind::kMysql));

}  // namespace
}  // namespace redogate::test
