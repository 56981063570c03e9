// What a server, or systemd, does at the edges of its documentation, or in some versions only.
#include <gmock/gmock.h>

#include "extract/sources/postgres_wal/log/source_server.h"
#include "replicat/targets/interface/target.h"
#include "replicat/targets/postgres/session.h"
#include "replicat/targets/sqlite/sqlite_target.h"
#include "tests/support/fake_systemd.h"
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
  pair.target.sql(R"(
      CREATE FUNCTION dawdle() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); END';
      CREATE EVENT TRIGGER dawdle ON ddl_command_end WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION dawdle();
      ALTER EVENT TRIGGER dawdle ENABLE ALWAYS)");

  const FakeSystemd systemd;
  const Process replicat{pair.home.daemon("rep", systemd.variables())};
  const std::string running =
      "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
  wait_for("the DDL to run", [&] {
    systemd.was_fed();
    return pair.target.sql(running) == "1";
  });
  for (int time = 0; time < 2; ++time) wait_for("the watchdog's food", [&] { return systemd.was_fed(); });
  EXPECT_EQ(pair.target.sql(running), "1");
}

}  // namespace
}  // namespace redogate::test
