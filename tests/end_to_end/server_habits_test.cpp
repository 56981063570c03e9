// What a server, or systemd, does at the edges of its documentation, or in some versions only.
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "extract/sources/postgres_wal/log/source_server.h"
#include "replicat/targets/interface/target.h"
#include "replicat/targets/postgres/session.h"
#include "replicat/targets/sqlite/sqlite_target.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;

TEST(ServerHabits, AnExtractIsAddedRightAfterASegmentHasEnded) {
  Cluster cluster;  // A new one has no segment made in advance.
  const Database source = cluster.create(kLedger);
  source.sql("SELECT pg_switch_wal()");
  const TestHome home;
  home.add_extract(source);
  source.sql(ledger_rows(1, 1));
  home.once("ext");
  EXPECT_THAT(home.trail(), HasSubstr("INSERT"));
}

TEST(ServerHabits, ADatabasesTimeoutsDoNotHoldForCopyOrApply) {
  const Database database = Cluster::shared_source().create();
  const std::string timeouts =
      " FROM pg_settings WHERE name ~ '^(statement|transaction|idle_session|idle_in_transaction_session)_timeout$'";
  database.sql(database.sql("SELECT format('ALTER DATABASE %I SET %s = 60000;', current_database(), name)" + timeouts));
  const std::string longest = "SELECT max(setting)" + timeouts;
  EXPECT_EQ(database.sql("SELECT max(reset_val)" + timeouts), "60000");
  EXPECT_EQ(extract::connect_to_source({database.conninfo()}, "test", nullptr).query(longest).text(0, 0), "0");
  EXPECT_EQ(replicat::open_session({database.conninfo()}, {}, {"rep", "1", {}}, nullptr).query(longest).text(0, 0),
            "0");
}

TEST(ServerHabits, ATaggingReplicatWaitsForAStandbyToBePromoted) {
  Cluster standby{{}, &Cluster::shared_source()};
  TargetOptions options;
  options.tag = "07";
  try {
    replicat::open_session({standby.admin().conninfo()}, options, {"rep", "1", {}}, nullptr);
    ADD_FAILURE() << "a standby has given out an origin";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Code::kTargetBusy) << error.what();
  }
}

TEST(ServerHabits, AnSqliteTableIsBoundWithinASnapshotThatAWriterHasPassed) {
  const ScratchFolder folder;
  const TableDefinition table{{"public", "t"}, {{"id", ValueType::kInt4, "int4"}}};
  const auto reader = replicat::open_sqlite_file(folder / "replica.db", {}, {"rep", "trail", {}});
  reader->table_maker()->create_if_missing(table, table.name);
  const std::uint64_t storage = reader->tables().bind(table, table.name)->storage;
  reader->expect_sql().begin_snapshot(false);
  replicat::open_sqlite_file(folder / "replica.db", {}, {"rep", "trail", {}})->create_checkpoint();
  reader->table_maker()->create_if_missing(table, table.name);
  EXPECT_EQ(reader->tables().bind(table, table.name)->storage, storage);
}

TEST(ServerHabits, TheWatchdogIsFedWhileDdlRuns) {
  const Pair pair{"DDL"};
  pair.home.replicat_parameters(pair.target.conninfo(), "DDL INCLUDE MAPPED");
  pair.source.sql("CREATE INDEX ON ledger (note)");
  pair.home.once("ext");
  postgres::Connection holder = pair.target.connect();
  holder.execute("BEGIN; LOCK ledger IN ROW EXCLUSIVE MODE");

  const UniqueFd systemd{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  const std::string path = pair.home / "notify";
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(::bind(systemd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  const auto is_fed = [&] {
    bool fed = false;
    for (std::array<char, 256> news{}; ::read(systemd.get(), news.data(), news.size() - 1) > 0; news = {})
      fed |= has(news.data(), "WATCHDOG=1");
    return fed;
  };
  const Process replicat{pair.home.daemon("rep", {{"NOTIFY_SOCKET", path}, {"WATCHDOG_USEC", "400000"}})};
  const std::string waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'ledger'::regclass";
  wait_for("the DDL to wait", [&] {
    is_fed();
    return pair.target.sql(waiting) == "1";
  });
  for (int time = 0; time < 3; ++time) wait_for("the watchdog's food", is_fed);
  EXPECT_EQ(pair.target.sql(waiting), "1");
}

}  // namespace
}  // namespace redogate::test
