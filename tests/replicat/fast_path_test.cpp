// The fast path ends in the same state as row-by-row apply, or fails at the same change.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "common/change/unique_index.h"
#include "tests/support/target_bench.h"

namespace redogate::test {
namespace {

using enum Operation;
using Values = std::vector<std::string>;
using Workload = std::vector<std::vector<MadeChange>>;

// One for each reorder policy of the planner. On SQLite `folded` is written as the replicat would create it.
constexpr const char* kTables = R"(
  DROP TABLE IF EXISTS folded; DROP TABLE IF EXISTS checked; DROP TABLE IF EXISTS ordered; DROP TABLE IF EXISTS keyless;
  CREATE TABLE "folded" ("a" INTEGER, "b" INTEGER, "u" INTEGER, "big" TEXT, PRIMARY KEY ("a", "b"));
  CREATE TABLE checked (a int PRIMARY KEY, b int, u int CHECK (u <> 99), big text);
  CREATE TABLE ordered (a int PRIMARY KEY, b int, u int UNIQUE, big text);
  CREATE TABLE keyless (a int, b int, u int, big text))";

// The source has the unique indexes of `handed` and `partial` too, and none of the other rules.
constexpr const char* kTablesOfPostgres = R"(;
  DROP TABLE IF EXISTS handed, partial, numbered, parted, typed; DROP DOMAIN IF EXISTS small;
  CREATE TABLE handed (a int PRIMARY KEY, b int, u int UNIQUE, big text CHECK (big <> 'never'));
  CREATE TABLE partial (a int PRIMARY KEY, b int, u int, big text);
  CREATE UNIQUE INDEX one ON partial ((u + 1)) WHERE b = 0;
  CREATE TABLE numbered (a numeric PRIMARY KEY, b int, u int, big text);
  CREATE TABLE parted (a int, b int, u int, big text) PARTITION BY RANGE (u);
  CREATE TABLE low PARTITION OF parted (PRIMARY KEY (a)) DEFAULT;
  CREATE TABLE high PARTITION OF parted (PRIMARY KEY (a)) FOR VALUES FROM (99) TO (999);
  CREATE DOMAIN small AS int CHECK (VALUE < 99);
  CREATE TABLE typed (a bigint PRIMARY KEY, b int NOT NULL, u small, big varchar))";

TablePointer with_unique(const TablePointer& table, UniqueIndex index) {
  TableDefinition definition = *table;
  definition.other_unique = {digest_of(std::move(index))};
  return std::make_shared<const TableDefinition>(std::move(definition));
}

// Plays a source with few keys, so that they are changed, freed and reused all the time. It can also slip: make a
// change that does not fit the target, as a collision.
class Source {
 public:
  Source(TargetKind kind, unsigned seed, unsigned slips_in_thousand) : dice_{seed}, slips_{slips_in_thousand} {
    const auto add = [&](const char* name, const char* columns) -> TablePointer& {
      return tables_.emplace_back(Table{make_table(name, columns, {"a", "b", "u", "big"}), {}}).definition;
    };
    if (kind != TargetKind::kPostgres || seed % 4 == 0) {
      for (const auto& [name, columns] :
           {std::pair{"folded", "IIit"}, {"checked", "Iiit"}, {"ordered", "Iiit"}, {"keyless", "iiit"}})
        add(name, columns);
      return;
    }
    for (const char* name : {"checked", "low", "high", "typed"}) add(name, "Iiit");
    add("numbered", "Niit");
    TablePointer& handed = add("handed", "Iiit");
    handed = with_unique(handed, {{"u"}});
    TablePointer& partial = add("partial", "Iiit");
    partial = with_unique(partial, {{"b", "u"}, false, "one"});
  }

  Workload workload() {
    Workload transactions(30);
    for (auto& changes : transactions) {
      for (unsigned left = 1 + roll(roll(6) == 0 ? 60 : 6); left > 0; --left)
        change(tables_[roll(tables_.size())], changes);
    }
    return transactions;
  }

 private:
  struct Table {
    TablePointer definition;
    std::vector<Values> rows;
  };

  unsigned roll(std::size_t sides) { return static_cast<unsigned>(dice_() % sides); }
  // A source never breaks its own indexes.
  bool slips(const Table& table) { return table.definition->other_unique.empty() && roll(1000) < slips_; }

  Values random_row(const Table& table) {
    const std::string& name = table.definition->name.table;
    std::string unique = roll(5) == 0 ? "NULL" : std::to_string(roll(12));
    if (slips(table) != (name == "high")) unique = "99";
    const std::string scale = name == "numbered" && roll(2) == 0 ? ".0" : "";
    return {std::to_string(1 + roll(8)) + scale, name == "typed" && slips(table) ? "NULL" : std::to_string(roll(2)),
            unique, std::string(roll(4), static_cast<char>('p' + roll(4)))};
  }

  static Values key_of(const Table& table, Values row) {
    for (std::size_t index = 0; index < row.size(); ++index) {
      if (table.definition->has_key() && !table.definition->columns[index].key) row[index] = "ABSENT";
    }
    return row;
  }

  static bool fits(const Table& table, const Values& row) {
    return !table.definition->has_key() || std::ranges::none_of(table.rows, [&](const Values& other) {
      const std::string& name = table.definition->name.table;
      const bool is_unique =
          name == "ordered" || name == "handed" || (name == "partial" && row[1] == "0" && other[1] == "0");
      return key_of(table, other) == key_of(table, row) || (name == "numbered" && row[0][0] == other[0][0]) ||
             (is_unique && row[2] != "NULL" && row[2] == other[2]);
    });
  }

  void change(Table& table, std::vector<MadeChange>& changes) {
    const bool keyed = table.definition->has_key();
    const unsigned kind = roll(100);
    Values fresh = random_row(table);
    if (kind == 0) {
      table.rows.clear();
      return changes.push_back({kTruncate, table.definition, {}, {}});
    }
    if (kind < 35 || table.rows.empty()) {
      if (!fits(table, fresh) && !slips(table)) return;
      table.rows.push_back(fresh);
      return changes.push_back({kInsert, table.definition, {}, fresh});
    }
    std::swap(table.rows[roll(table.rows.size())], table.rows.back());
    const Values old = slips(table) ? random_row(table) : table.rows.back();
    table.rows.pop_back();
    if (kind < 55) return changes.push_back({kDelete, table.definition, key_of(table, old), {}});
    if (kind < 90)
      fresh = {old[0], table.definition->columns[1].key || kind % 2 == 0 ? old[1] : fresh[1],
               kind < 70 ? old[2] : fresh[2], fresh[3]};
    if (!fits(table, fresh) && !slips(table)) fresh = old;
    Values logged = fresh;
    if (keyed && roll(3) == 0) {
      fresh[3] = old[3];
      logged[3] = "UNCHANGED";
    }
    table.rows.push_back(fresh);
    changes.push_back({kUpdate, table.definition,
                       keyed && key_of(table, old) == key_of(table, fresh) ? Values{} : key_of(table, old), logged});
  }

  std::mt19937 dice_;
  unsigned slips_;
  std::vector<Table> tables_;
};

class FastPath : public testing::TestWithParam<TargetKind> {
 protected:
  struct Ending {
    TargetBench::Result result;
    std::string rows;
  };

  static Ending play(TargetBench& bench, const Workload& workload) {
    const bool is_postgres = GetParam() == TargetKind::kPostgres;
    bench.sql(std::string{kTables} + (is_postgres ? kTablesOfPostgres : ""));
    bench.open()->remove_checkpoint();  // Both begin at the same CSN, which their messages name.
    const TargetBench::Result result = bench.apply(workload);
    std::string rows = "SELECT 'folded', folded.* FROM folded";
    std::vector<std::string> tables{"checked", "ordered", "keyless"};
    if (is_postgres) tables.insert(tables.end(), {"handed", "partial", "numbered", "parted", "typed"});
    for (const std::string& table : tables) rows += fmt::format(" UNION ALL SELECT '{0}', {0}.* FROM {0}", table);
    return {result, bench.sql(rows + " ORDER BY 1, 2, 3, 4, 5")};
  }

  // Returns how the fast path ended.
  TargetBench::Result compare(unsigned seed, unsigned slips, bool handle_collisions) {
    SCOPED_TRACE(testing::Message{} << "seed " << seed);
    const Workload workload = Source{GetParam(), seed, slips}.workload();
    slow_.settings().replicat.batch_sql = false;
    fast_.settings().replicat.batch_bytes = seed % 2 == 0 ? kMiB : 1500;  // The small one streams transactions.
    // A third go through the appliers in small groups. Out of order, more than a prefix may be there after a failure.
    fast_.settings().replicat.group_operations = seed % 3 == 0 ? std::optional<std::uint64_t>{5} : std::nullopt;
    fast_.settings().replicat.appliers = seed % 3 == 0 ? 4 : 1;
    fast_.settings().replicat.target.commits_in_source_order = slips > 0 || seed % 2 == 1;
    for (TargetBench* bench : {&slow_, &fast_})
      bench->settings().replicat.maps[0].toggles.handle_collisions = handle_collisions;
    const Ending expected = play(slow_, workload);
    const Ending found = play(fast_, workload);
    EXPECT_EQ(found.rows, expected.rows);
    EXPECT_EQ(found.result.transactions, expected.result.transactions);
    EXPECT_EQ(found.result.counts, expected.result.counts);
    EXPECT_STREQ(found.result.abend ? found.result.abend->what() : "",
                 expected.result.abend ? expected.result.abend->what() : "");
    return found.result;
  }

 private:
  TargetBench slow_{GetParam()};
  TargetBench fast_{GetParam()};
};

TEST_P(FastPath, AppliesAFittingWorkloadWithoutFallingBack) {
  for (unsigned seed = 1; seed <= 20; ++seed) {
    const TargetBench::Result result = compare(seed, 0, false);
    EXPECT_EQ(result.transactions, 30);
    EXPECT_EQ(result.fallbacks, 0);
  }
}

TEST_P(FastPath, FailsAtTheSameChange) {
  int abends = 0;
  for (unsigned seed = 101; seed <= 140; ++seed) abends += compare(seed, 10, false).abend ? 1 : 0;
  EXPECT_GT(abends, 20);
}

TEST_P(FastPath, HandlesTheSameCollisions) {
  std::uint64_t collisions = 0;
  for (unsigned seed = 201; seed <= 240; ++seed) collisions += compare(seed, 20, true).counts.collisions();
  EXPECT_GT(collisions, 40);
}

TEST_P(FastPath, PairsASetWithTheRowsOfAKeylessTable) {
  const TablePointer table = make_table("keyless", "iiit", {"a", "b", "u", "big"});
  const auto row = [](int number, int generation) {
    return Values{std::to_string(number % 20), std::to_string(generation), number % 2 == 0 ? "NULL" : "1", ""};
  };
  Workload workload(4);
  for (int number = 0; number < 200; ++number) {
    workload[0].push_back({kInsert, table, {}, row(number, 0)});
    if (number < 150) workload[1].push_back({kUpdate, table, row(number, 0), row(number, 1)});
    if (number < 100) workload[2].push_back({kUpdate, table, row(number, 1), row(number, 2)});
    if (number < 50) workload[3].push_back({kDelete, table, row(number, 2), {}});
  }
  TargetBench bench{GetParam()};
  EXPECT_EQ(play(bench, workload).result.fallbacks, 0);
  EXPECT_EQ(bench.sql("SELECT b, count(*), count(u) FROM keyless GROUP BY b ORDER BY b"), "0|50|25 1|50|25 2|50|25");
  bench.sql("DELETE FROM keyless; CREATE INDEX weak ON keyless (u)");
  EXPECT_EQ(bench.apply(workload).fallbacks, 0);
  EXPECT_EQ(bench.sql("SELECT b, count(*), count(u) FROM keyless GROUP BY b ORDER BY b"), "0|50|25 1|50|25 2|50|25");
  workload[3].assign(40, workload[3].front());
  EXPECT_EQ(play(bench, workload).result.abend.value().code(), Code::kRowNotFound);
}

// The number of a row's versions shows in its place on the page, and its group in the transaction that wrote it.
TEST(FoldingFastPath, WritesAHotRowOnceUnderACheckAndElseEndsItsGroupEarly) {
  TargetBench bench{TargetKind::kPostgres};
  bench.sql(std::string{kTables} + "; INSERT INTO checked VALUES (1, 0, 0, ''); INSERT INTO ordered TABLE checked");
  const auto commits_for = [&](const std::string& name, bool moves = false, const std::string& big = "") {
    const TablePointer table = make_table(name, "Iiit", {"a", "b", "u", "big"});
    Workload workload;
    for (int count = 100; count < 1100; ++count) {
      const Values old_key = moves ? Values{std::to_string(1 + count % 2), "ABSENT", "ABSENT", "ABSENT"} : Values{};
      const std::string key = moves ? std::to_string(2 - count % 2) : "1";
      workload.push_back({{kUpdate, table, old_key, {key, "0", std::to_string(count), big}}});
    }
    const int before = std::stoi(bench.sql("SELECT pg_current_xact_id()"));
    EXPECT_EQ(bench.apply(workload).fallbacks, 0);
    return std::stoi(bench.sql("SELECT xmin FROM " + name)) - before;
  };
  commits_for("checked");
  EXPECT_EQ(bench.sql("SELECT ctid, u FROM checked"), "(0,2)|1099");
  EXPECT_GE(commits_for("ordered"), 4);
  EXPECT_GE(commits_for("checked", true), 4);
  bench.sql("ALTER TABLE checked ADD CHECK (big <> 'never')");
  EXPECT_GE(commits_for("checked", false, "UNCHANGED"), 4);
}

TEST(FoldingFastPath, CommitsOutOfOrderDoNotTakeAValueThatAnEarlierTransactionNeeds) {
  const TablePointer slow = make_table("slow", "I", {"a"});
  for (const std::string index : {"(big) WHERE b IS NULL", "(lower(big)) WHERE b IS NULL"}) {
    TargetBench bench{TargetKind::kPostgres};
    bench.sql(
        "CREATE TABLE slow (a int PRIMARY KEY CHECK (pg_sleep(0.3)::text = ''));"
        "CREATE TABLE named (a int PRIMARY KEY, b int, big text); CREATE UNIQUE INDEX one ON named " +
        index);
    const TablePointer named = with_unique(make_table("named", "Iit", {"a", "b", "big"}), {{"b", "big"}, false, "one"});
    bench.settings().replicat.group_operations = 1;
    bench.settings().replicat.appliers = 4;
    bench.settings().replicat.target.commits_in_source_order = false;
    const TargetBench::Result result =
        bench.apply({{{kInsert, slow, {}, {"1"}}, {kInsert, named, {}, {"1", "NULL", "anna"}}},
                     {{kDelete, named, {"1", "ABSENT", "ABSENT"}, {}}},
                     {{kInsert, named, {}, {"2", "NULL", has(index, "lower") ? "Anna" : "anna"}}}});
    EXPECT_EQ(result.transactions, 3) << index;
    EXPECT_EQ(bench.sql("SELECT a FROM named"), "2");
  }
}

TEST(FoldingFastPath, NumbersTheRowsOfAllPartitionsInTheSourcesOrder) {
  TargetBench bench{TargetKind::kPostgres};
  bench.sql(
      "CREATE TABLE parted (a int PRIMARY KEY, arrival serial) PARTITION BY RANGE (a);"
      "CREATE TABLE low PARTITION OF parted DEFAULT; CREATE TABLE high PARTITION OF parted FOR VALUES FROM (9) TO "
      "(99)");
  const TablePointer low = make_table("low", "I", {"a"});
  const TablePointer high = make_table("high", "I", {"a"});
  bench.apply({{{kInsert, low, {}, {"1"}}, {kInsert, high, {}, {"10"}}, {kInsert, low, {}, {"2"}}}});
  EXPECT_EQ(bench.sql("SELECT a FROM parted ORDER BY arrival"), "1 10 2");
}

TEST_P(FastPath, LeavesALargeValueAloneThatDidNotChange) {
  const TablePointer table = make_table("checked", "Iiit", {"a", "b", "u", "big"});
  const std::string large(3000, 'x');
  TargetBench bench{GetParam()};
  bench.sql(std::string{kTables} + "; INSERT INTO checked VALUES (1, 1, 1, 'as it was')");
  bench.apply({{{kUpdate, table, {"1", "1", "1", large}, {"1", "2", "1", large}}}});
  EXPECT_EQ(bench.sql("SELECT * FROM checked"), "1|2|1|as it was");
}

INSTANTIATE_TEST_SUITE_P(Each, FastPath,
                         testing::Values(TargetKind::kPostgres, TargetKind::kSqlite, TargetKind::kMysql));

}  // namespace
}  // namespace redogate::test
