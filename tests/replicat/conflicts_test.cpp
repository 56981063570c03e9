#include <gmock/gmock.h>

#include "common/params/parser.h"
#include "tests/support/target_bench.h"

namespace redogate::test {
namespace {

using enum Operation;

class Conflicts : public testing::TestWithParam<TargetKind> {
 protected:
  // The target has (1, 10, 5) unless `is_there` is false. Returns what it has afterwards, or the abend's code.
  std::string after(const std::string& clauses, Operation operation, std::vector<std::string> before,
                    std::vector<std::string> after, bool is_there = true) {
    bench_.settings().replicat.maps =
        params::parse_settings({local_file_system(), ""}, "g.prm",
                               "REPLICAT g\nTARGETDB app\nMAP public.t, TARGET public.t, " + clauses + ";", "g", {})
            .replicat.maps;
    bench_.sql(std::string{"DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, n int, version int)"} +
               (is_there ? "; INSERT INTO t VALUES (1, 10, 5)" : ""));
    TableDefinition table = *make_table("t", "Iii", {"id", "n", "version"});
    table.old_row = OldRow::kWhole;
    const auto result = bench_.apply(
        {{{operation, std::make_shared<const TableDefinition>(table), std::move(before), std::move(after)}}});
    counts = result.counts;
    return result.abend ? std::to_string(static_cast<int>(result.abend->code())) : bench_.sql("SELECT * FROM t");
  }
  static std::string resolving(const std::string& kind, const std::string& method) {
    return "RESOLVECONFLICT (" + kind + ", (DEFAULT, " + method + "))";
  }

  Counts counts;

 private:
  TargetBench bench_{GetParam()};
};

TEST_P(Conflicts, EachMethodDecidesForARowThatIsThere) {
  // Only PostgreSQL can be one of a pair. There the other values break a tie, and 20 is above 10.
  const bool breaks_ties = GetParam() != TargetKind::kSqlite;
  for (const auto& [method, taken] : {std::pair{"OVERWRITE", "456"},
                                      {"IGNORE", ""},
                                      {"DISCARD", ""},
                                      {"USEMAX (version)", "6"},
                                      {"USEMAXEQ (version)", "56"},
                                      {"USEMIN (version)", "4"},
                                      {"USEMINEQ (version)", "45"}}) {
    for (const std::string version : {"4", "5", "6"}) {
      const bool is_taken =
          breaks_ties && version == "5" && has(method, "USE") ? has(method, "MAX") : has(taken, version);
      const std::string expected = is_taken ? "1|20|" + version : "1|10|5";
      EXPECT_EQ(after(resolving("INSERTROWEXISTS", method), kInsert, {}, {"1", "20", version}), expected) << method;
      EXPECT_EQ(counts[Counter::kInsertConflicts], 1);
      EXPECT_EQ(after(resolving("UPDATEROWEXISTS", method), kUpdate, {"1", "9", "5"}, {"1", "20", version}), expected)
          << method;
      EXPECT_EQ(counts[Counter::kUpdateConflicts], 1);
    }
  }
}

TEST_P(Conflicts, GroupsOfColumnsAreResolvedApart) {
  EXPECT_EQ(after("RESOLVECONFLICT (UPDATEROWEXISTS, (sums, USEDELTA, COLS (n)), (DEFAULT, USEMAX (version)))", kUpdate,
                  {"1", "7", "3"}, {"1", "9", "4"}),
            "1|12|5");
}

TEST_P(Conflicts, MissingRowsAndDeletes) {
  EXPECT_EQ(after(resolving("UPDATEROWMISSING", "OVERWRITE"), kUpdate, {"1", "1", "1"}, {"1", "2", "2"}, false),
            "1|2|2");
  EXPECT_EQ(after(resolving("UPDATEROWMISSING", "DISCARD"), kUpdate, {"1", "1", "1"}, {"1", "2", "2"}, false), "");
  EXPECT_EQ(counts[Counter::kDiscards], 1);
  EXPECT_EQ(after(resolving("DELETEROWEXISTS", "OVERWRITE"), kDelete, {"1", "9", "5"}, {}), "");
  EXPECT_EQ(after(resolving("DELETEROWEXISTS", "IGNORE"), kDelete, {"1", "9", "5"}, {}), "1|10|5");
  EXPECT_EQ(after(resolving("DELETEROWMISSING", "IGNORE"), kDelete, {"1", "9", "5"}, {}, false), "");
  EXPECT_EQ(counts[Counter::kMissingDeleteConflicts], 1);
}

TEST_P(Conflicts, ComparecolsChoosesWhatCounts) {
  for (const auto& [columns, outcome] : {std::pair{"ALL", "1308"},
                                         {"KEY", "1|9|6"},
                                         {"KEYANDMOD", "1|9|6"},
                                         {"KEYINCLUDING (n)", "1308"},
                                         {"ALLEXCLUDING (n)", "1|9|6"}}) {
    EXPECT_EQ(after(std::string{"COMPARECOLS (ON UPDATE "} + columns + ")", kUpdate, {"1", "9", "5"}, {"1", "9", "6"}),
              outcome)
        << columns;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Conflicts,
                         testing::Values(TargetKind::kPostgres, TargetKind::kSqlite, TargetKind::kMysql));

}  // namespace
}  // namespace redogate::test
