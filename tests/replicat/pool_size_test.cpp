#include "replicat/parallel/pool_size.h"

#include <gtest/gtest.h>

#include "tests/support/target_bench.h"

namespace redogate::replicat {
namespace {

TEST(PoolSize, IsLimitedByTheTargetsCoresItsConnectionsAndTheMemoryHere) {
  const auto size = [](Machine machine, Capacity target) { return choose_pool_size(machine, target, 12 * kMiB); };
  EXPECT_EQ(size({2, 32 * kGiB}, {true, 8, 90}), 2);
  EXPECT_EQ(size({12, 32 * kGiB}, {true, 8, 90}), 6);
  EXPECT_EQ(size({2, 32 * kGiB}, {false, 8, 90}), 4);
  EXPECT_EQ(size({2, 32 * kGiB}, {false, 64, 90}), 8);
  EXPECT_EQ(size({2, 32 * kGiB}, {false, 64, 12}), 3);
  EXPECT_EQ(size({2, kGiB}, {false, 64, 90}), 2);
}

TEST(PoolSize, RestsOnWhatPostgresSaysOfItself) {
  test::TargetBench bench{test::TargetKind::kPostgres};
  const std::string database = bench.sql("SELECT current_database()");
  bench.sql("ALTER DATABASE " + database + " CONNECTION LIMIT 9; ALTER DATABASE " + database +
            " SET max_parallel_workers = 24");
  const Capacity capacity = bench.open()->parallel_writers()->capacity();
  EXPECT_TRUE(capacity.is_on_this_machine);
  EXPECT_EQ(capacity.workers, 24);
  EXPECT_EQ(capacity.spare_connections, 9);
}

}  // namespace
}  // namespace redogate::replicat
