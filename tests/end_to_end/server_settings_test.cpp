// What a source may be like that changes its WAL: checksums, compressed page images, and xids that wrap.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/trail/reader.h"

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

void run_on_stopped(Cluster& cluster, std::string_view program, std::vector<std::string> options) {
  options.insert(options.begin(), {cluster.program(program), "-D", cluster.data_folder()});
  run_well({.words = options, .as_server_user = true});
}

// After a checkpoint the first change to a catalog's page comes as an image. With checksums a hint bit is such a
// change.
void expect_catalogs_followed(Cluster& sources, const std::string& compression) {
  const Pair pair{"", sources};
  postgres::Connection source = pair.source.connect();
  source.execute(fmt::format("SET wal_compression = '{}'", compression));
  for (int round = 0; round < 3; ++round) {
    const std::string change = fmt::format(
        "ALTER TABLE ledger ADD c{0} int DEFAULT {0}; CREATE TABLE t{0} (id int PRIMARY KEY, n numeric)", round);
    pair.target.sql(change);
    source.execute("CHECKPOINT");
    source.execute("SELECT count(*) FROM pg_class JOIN pg_attribute ON attrelid = oid");
    source.execute(change);
    source.execute("CHECKPOINT");
    source.execute(ledger_rows(round * 100, round * 100 + 99) +
                   fmt::format("UPDATE ledger SET c{0} = id; INSERT INTO t{0} SELECT id, id / 3.0 FROM ledger", round));
    if (round == 1) source.execute("VACUUM FULL pg_attribute");
    pair.catch_up();
    EXPECT_EQ(pair.target.contents(), pair.source.contents());
  }
}

class ServerSettings : public testing::TestWithParam<bool> {};

TEST_P(ServerSettings, CatalogChangesAreFollowedUnderEachWalCompression) {
  const bool checksums = GetParam();
  Cluster sources;
  if (!checksums) {
    sources.stop(SIGINT);
    run_on_stopped(sources, "pg_checksums", {"--disable", "--no-sync"});
    sources.start();
  }
  ASSERT_EQ(sources.admin().sql("SHOW data_checksums"), checksums ? "on" : "off");
  for (const char* method : {"off", "pglz", "lz4", "zstd"}) {
    SCOPED_TRACE(method);
    if (const auto compression = wal_compression_for(method)) expect_catalogs_followed(sources, *compression);
  }
}

INSTANTIATE_TEST_SUITE_P(Checksums, ServerSettings, testing::Bool());

void move_next_xid(Cluster& cluster, std::uint64_t xid) {
  constexpr std::uint32_t kXidsInStatusFile = 1 << 20;
  const auto low = static_cast<std::uint32_t>(xid);
  cluster.admin().sql("VACUUM FREEZE");  // Or the catalogs' rows would seem to come from the future.
  cluster.stop(SIGINT);
  run_on_stopped(cluster, "pg_resetwal",
                 {"-e", std::to_string(xid >> 32), "-x", std::to_string(low), "-u", std::to_string(low)});
  const Path status_file = cluster.data_folder() / fmt::format("pg_xact/{:04X}", low / kXidsInStatusFile);
  run_well({.words = {"truncate", "--size=256K", status_file}, .as_server_user = true});
  cluster.start();
}

std::vector<std::uint64_t> xids_in_trail(const TestHome& home) {
  std::vector<std::uint64_t> xids;
  trail::Reader reader{local_file_system(), home / "dirdat/aa", Csn{}};
  for (auto event = reader.next(); event != trail::Reader::Event::kDry; event = reader.next()) {
    if (event == trail::Reader::Event::kCommit) xids.push_back(reader.transaction().xid);
  }
  return xids;
}

TEST(Wraparound, XidsGoOnRisingAndAnOpenTransactionKeepsItsOwn) {
  constexpr std::uint64_t kWrap = std::uint64_t{6} << 32;
  Cluster sources{{{"autovacuum", "off"}}};
  move_next_xid(sources, kWrap - 40);
  const Pair pair{"", sources};
  postgres::Connection open = pair.source.connect();
  const std::uint64_t open_xid = std::stoull(pair.open_transaction(open, ledger_rows(1000, 1009)));
  std::vector<std::uint64_t> committed;
  for (int id = 0; id < 60; ++id) {
    committed.push_back(std::stoull(pair.source.sql(ledger_rows(id, id) + "SELECT pg_current_xact_id()")));
    if (id % 20 != 19) continue;
    pair.source.sql("CHECKPOINT");  // It logs the oldest running xid, by which older transactions are given up.
    pair.catch_up();
  }
  ASSERT_LT(committed.front(), kWrap);
  ASSERT_GT(committed.back(), kWrap);
  open.execute("SAVEPOINT a;" + ledger_rows(1010, 1019) + "ROLLBACK TO a;" + ledger_rows(1020, 1029) + "COMMIT");
  committed.push_back(open_xid);
  committed.push_back(std::stoull(pair.source.sql("DELETE FROM ledger WHERE id = 1; SELECT pg_current_xact_id()")));
  pair.catch_up();
  EXPECT_EQ(xids_in_trail(pair.home), committed);
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

}  // namespace
}  // namespace redogate::test
