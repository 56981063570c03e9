#include <gmock/gmock.h>

#include "tests/support/target_bench.h"

namespace redogate::test {
namespace {

TEST(Money, OfACurrencyWithoutCentsGoesOnlyIntoMoney) {
  TableDefinition table = *make_table("t", "Ii", {"id", "price"});
  table.columns[1].type_name = "money";
  table.columns[1].type_modifier = ColumnDefinition::kOtherCurrency;
  const MadeChange insert{Operation::kInsert, std::make_shared<const TableDefinition>(table), {}, {"1", "NULL"}};
  for (const std::string type : {"money", "numeric"}) {
    TargetBench bench{TargetKind::kPostgres};
    bench.sql("CREATE TABLE t (id int PRIMARY KEY, price " + type + ")");
    EXPECT_EQ(bench.apply({{insert}}).abend.has_value(), type != "money");
    EXPECT_EQ(bench.sql("SELECT id FROM t"), type == "money" ? "1" : "");
  }
}

}  // namespace
}  // namespace redogate::test
