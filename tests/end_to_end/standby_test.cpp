// SOURCEDB is a standby.
#include <gmock/gmock.h>

#include <fstream>
#include <future>
#include <thread>

#include "common/trail/reader.h"
#include "extract/sources/postgres_wal/setup/catalog_snapshot.h"
#include "tests/support/messages.h"
#include "tests/support/standbys.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;

struct StandbySource {
  explicit StandbySource(const Variables& of_standby = {}, const Variables& of_primary = {})
      : primary{of_primary}, standby{of_standby, &primary} {}

  void write(const std::string& statements) {
    writable.sql(statements);
    wait_for_replay(primary, standby);
  }
  void add_groups(const std::string& options = "") const {
    home.add_extract(source, "DDL INCLUDE MAPPED\n" + options);
    home.add_replicat(target.conninfo(), "DDL INCLUDE MAPPED");
  }
  void wait_until_equal() const {
    wait_for("the target", [&] { return target.contents() == source.contents(); });
  }
  bool is_at_log_end() const { return has(home.rgsci("SEND ext, LOGEND"), "YES"); }

  Cluster primary;
  Database writable = primary.create(kLedger);
  Cluster standby;
  Database source{&standby, writable.name};
  Database target = Cluster::shared_target().create();
  TestHome home;
};

// The parameter says where the log comes from.
class AtStandby : public testing::TestWithParam<std::string> {};

TEST_P(AtStandby, AllWorksAndGoesOnThroughItsPromotion) {
  StandbySource rig{{{"hot_standby_feedback", "on"}, {"archive_mode", "on"}}};
  rig.write(ledger_rows(1, 99) + "CREATE TABLE counted (id serial PRIMARY KEY); INSERT INTO counted DEFAULT VALUES");
  rig.add_groups(GetParam() + "\nTRANLOGOPTIONS LOGRETENTION ENABLED");
  postgres::Connection open = rig.writable.connect();
  open.execute("BEGIN;" + ledger_rows(100, 109));
  rig.write(ledger_rows(110, 119));
  rig.home.rgsci("INSTANTIATE " + kPair + "\nSTART *");
  open.execute("COMMIT");
  rig.write("ALTER TABLE ledger ADD extra int; CREATE VIEW few AS SELECT id FROM ledger WHERE id < 3");
  rig.home.rgsci(kWait + "\nVERIFY " + kPair);
  EXPECT_EQ(rig.target.sql("SELECT count(*), (SELECT count(*) FROM few) FROM ledger"), "119|2");
  EXPECT_EQ(rig.writable.sql("SELECT (SELECT count(*) FROM pg_replication_slots), count(*) FROM pg_stat_activity WHERE "
                             "application_name LIKE 'redogate%'"),
            "0|0");
  const Outcome cutover = rig.home.try_rgsci("CUTOVER " + kPair);
  EXPECT_THAT(cutover.out + cutover.err, HasSubstr("is a standby"));

  rig.source.sql("SELECT pg_wal_replay_pause()");
  wait_for("the pause", [&] { return rig.source.sql("SELECT pg_get_wal_replay_pause_state()") == "paused"; });
  rig.writable.sql(ledger_rows(120, 129));
  wait_for("the extract to see the backlog", [&] { return !rig.is_at_log_end(); });
  rig.source.sql("SELECT pg_wal_replay_resume()");
  wait_for("the log's end", [&] { return rig.is_at_log_end(); });
  rig.standby.restart();
  rig.write(ledger_rows(130, 139));
  rig.wait_until_equal();
  rig.primary.stop();
  wait_for("the extract to miss the primary", [&] { return !rig.is_at_log_end(); });
  promote(rig.standby);
  rig.source.sql("CREATE TEMP TABLE scratch (i int); ALTER TABLE ledger RENAME extra TO more;" + ledger_rows(140, 149));
  rig.home.rgsci(kWait + "\nVERIFY " + kPair);
  EXPECT_EQ(rig.target.contents(), rig.source.contents());
}

TEST_P(AtStandby, ACascadedOneIsFollowedToItsUpstreamsTimeline) {
  StandbySource rig;
  Cluster cascaded{{}, &rig.standby};
  const Database source{&cascaded, rig.source.name};
  rig.target.sql(kLedger);
  rig.home.add_extract(source, GetParam());
  rig.home.add_replicat(rig.target.conninfo());
  rig.home.rgsci("START *");
  rig.write(ledger_rows(1, 9));
  rig.wait_until_equal();
  const HeldCheckpointer held{rig.standby};
  rig.primary.stop();
  promote(rig.standby);
  rig.source.sql(ledger_rows(10, 19));
  rig.wait_until_equal();

  // Its last restartpoint is still on the old timeline.
  rig.home.rgsci("STOP ext\nALTER ext, BEGIN NOW\nSTART ext");
  rig.source.sql(ledger_rows(20, 29));
  rig.wait_until_equal();
}

INSTANTIATE_TEST_SUITE_P(Sources, AtStandby, testing::Values("", "TRANLOGOPTIONS STREAM"),
                         [](const auto& given) { return given.param.empty() ? "Files" : "Stream"; });

TEST(StandbyCopies, ASnapshotListsJustWhatItDoesNotShow) {
  StandbySource rig{{{"hot_standby_feedback", "on"}}};
  rig.write("CREATE TABLE writers (xid xid8 DEFAULT pg_current_xact_id())");
  const ScratchFolder scripts;
  write_file(scripts / "load", "BEGIN;\nINSERT INTO writers DEFAULT VALUES;\n\\sleep 1 ms\nCOMMIT;\n");
  Process load{{rig.writable.pgbench({"-n", "-c", "8", "-T", "600", "-f", scripts / "load"})}};
  postgres::Connection reader = rig.source.connect();
  std::vector<std::pair<Snapshot, std::int64_t>> taken;
  wait_for("snapshots with running transactions", [&] {
    Snapshot snapshot = extract::begin_snapshot(reader);
    const std::int64_t rows = reader.execute("SELECT count(*) FROM writers").integer(0, 0);
    reader.execute("COMMIT");
    if (!snapshot.running.empty()) taken.emplace_back(std::move(snapshot), rows);
    return taken.size() == 50;
  });
  load.end(SIGKILL);
  const postgres::Result all = rig.writable.connect().execute("SELECT pg_sleep(0.1); SELECT xid FROM writers");
  for (auto& [snapshot, rows] : taken) {
    snapshot.durable_at = {1};
    std::int64_t shown = 0;
    for (int row = 0; row < all.rows(); ++row)
      shown += snapshot.shows(static_cast<std::uint64_t>(all.integer(row, 0)), {}) ? 1 : 0;
    EXPECT_EQ(shown, rows);
  }
}

TEST(StandbyCopies, AnUnloggedTableIsNamedAndNothingIsEmptied) {
  StandbySource rig;
  const std::string unlogged = "CREATE UNLOGGED TABLE cache (id serial PRIMARY KEY);";
  rig.write(unlogged + "INSERT INTO cache DEFAULT VALUES");
  rig.target.sql(kLedger + unlogged + ledger_rows(1, 1));
  rig.add_groups();
  EXPECT_THAT(rig.home.try_rgsci("INSTANTIATE " + kPair + ", REPLACE").err,
              has_message(Code::kUnreadableAtStandby, "public.cache"));
  EXPECT_EQ(rig.target.sql("DELETE FROM ledger RETURNING id"), "1");
  const Outcome verified = rig.home.try_rgsci("VERIFY " + kPair);
  EXPECT_NE(verified.status, 0);
  EXPECT_THAT(verified.out + verified.err, HasSubstr("unlogged"));
  rig.home.extract_parameters(rig.source, "TABLEEXCLUDE public.cache");
  rig.target.sql("DROP TABLE cache");
  rig.home.rgsci("INSTANTIATE " + kPair + "\nVERIFY " + kPair);
}

TEST(StandbyCopies, ACopyThatReplayBreaksOffGoesOnUnderANewSnapshot) {
  StandbySource rig{{{"max_standby_streaming_delay", "0"}}};
  rig.write(ledger_rows(1, 99));
  rig.target.sql(kLedger);
  rig.add_groups();
  postgres::Connection blocker = rig.target.connect();
  blocker.execute("BEGIN; LOCK ledger IN SHARE MODE");
  auto copy = std::async(std::launch::async, [&] { return rig.home.try_rgsci("INSTANTIATE " + kPair + ", REPLACE"); });
  wait_for("the copy", [&] { return rig.target.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") != "0"; });
  rig.writable.sql("DELETE FROM ledger WHERE id < 50");
  rig.write("VACUUM ledger");
  blocker.execute("COMMIT");
  const Outcome outcome = copy.get();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr("new snapshot"));
  rig.home.rgsci("START *");
  rig.wait_until_equal();
}

TEST(StandbyCopies, TheExtractOutlivesAQueryThatReplayCancels) {
  StandbySource rig{{{"max_standby_streaming_delay", "0"}}};
  rig.write(ledger_rows(1, 9));
  rig.target.sql(kLedger + ledger_rows(1, 9));
  // The extract's question now takes long enough for a vacuum to cross it.
  rig.write(
      "SET allow_system_table_mods = on; ALTER VIEW pg_catalog.pg_stat_wal_receiver RENAME TO real_receiver;"
      "CREATE VIEW pg_catalog.pg_stat_wal_receiver AS SELECT r.* FROM pg_catalog.real_receiver r, pg_sleep(0.5)");
  rig.add_groups();
  const Process extract{rig.home.daemon("ext")};
  const Process replicat{rig.home.daemon("rep")};
  wait_for("a conflict", [&] {
    rig.writable.sql("UPDATE ledger SET note = random()");
    rig.writable.sql("VACUUM ledger");
    return has(extract.errors_so_far(), "conflict with recovery");
  });
  rig.write(ledger_rows(10, 19));
  rig.wait_until_equal();
}

TEST(StandbyCopies, OneThatIsBehindTheExtractsStartIsRefused) {
  StandbySource rig;
  rig.source.sql("SELECT pg_wal_replay_pause()");
  wait_for("the pause", [&] { return rig.source.sql("SELECT pg_get_wal_replay_pause_state()") == "paused"; });
  rig.writable.sql(ledger_rows(1, 9));
  rig.home.add_extract(rig.writable);
  rig.home.add_replicat(rig.target.conninfo());
  rig.home.extract_parameters(rig.source);
  EXPECT_THAT(rig.home.try_rgsci("INSTANTIATE " + kPair).err, has_message(Code::kLoad, "catch up"));
}

TEST(StandbyCopies, NeedNoReplicationConnection) {
  StandbySource rig;
  rig.write(ledger_rows(1, 9));
  std::ofstream{rig.standby.data_folder() / "pg_hba.conf"} << "host all all 127.0.0.1/32 trust\n";
  rig.standby.restart(SIGINT);
  rig.add_groups();
  rig.home.rgsci("INSTANTIATE " + kPair);
  EXPECT_EQ(rig.target.contents(), rig.source.contents());
}

TEST(StandbyCopies, ItsOwnPrimaryIsNoTarget) {
  StandbySource rig;
  rig.write(ledger_rows(1, 9));
  rig.home.add_extract(rig.source);
  rig.home.add_replicat(rig.writable.conninfo());
  EXPECT_NE(rig.home.try_rgsci("INSTANTIATE " + kPair + ", REPLACE").status, 0);
  EXPECT_EQ(rig.writable.sql("SELECT count(*) FROM ledger"), "9");
}

TEST(StandbyCopies, APrimaryWithALowerWalLevelIsRefusedOrElseAnAbend) {
  StandbySource rig{{{"wal_level", "logical"}}, {{"wal_level", "replica"}, {"autovacuum", "off"}}};
  const auto restart_primary = [&](const std::string& level) {
    rig.primary.configure({{"wal_level", level}});
    rig.primary.stop(SIGINT);
    rig.primary.start();
    wait_for("the standby", [&] {
      return rig.source.sql("SELECT pg_last_wal_replay_lsn()") == rig.writable.sql("SELECT pg_current_wal_lsn()");
    });
  };
  rig.write(ledger_rows(1, 9));
  for (const char* options : {"", "TRANLOGOPTIONS STREAM"}) {
    rig.home.extract_parameters(rig.source, options);
    EXPECT_THAT(rig.home.try_rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW").err,
                has_message(Code::kSourceUnfit, "wal_level"));
  }
  restart_primary("replica");  // Nothing in the log shows the level now.
  rig.add_groups();
  rig.write(ledger_rows(10, 19));
  EXPECT_THAT(rig.home.abend_of("ext"), has_message(Code::kWalSettingLowered, "wal_level"));
  restart_primary("logical");
  rig.home.rgsci("ALTER ext, BEGIN NOW");
  rig.home.once("ext");
}

Timestamp last_claim(const TestHome& home) {
  return trail::find_last_heartbeat(local_file_system(), home / "dirdat/aa").value_or(Heartbeat{}).complete_until;
}

TEST(StandbyCopies, AnExtractThatIsAddedAtOneWhichIsBehindClaimsNoMoreThanItHas) {
  StandbySource rig;
  rig.write(ledger_rows(1, 9));
  rig.source.sql("SELECT pg_wal_replay_pause()");
  wait_for("the pause", [&] { return rig.source.sql("SELECT pg_get_wal_replay_pause_state()") == "paused"; });
  rig.writable.sql(ledger_rows(10, 19));
  const Timestamp missed = wall_clock();
  rig.add_groups();
  rig.home.once("ext");
  EXPECT_LT(last_claim(rig.home), missed);
  EXPECT_GT(last_claim(rig.home), missed - 10min);
}

TEST(StandbyCopies, LongSilenceIsBelievedOnlyOfASenderThatIsKnownAsThePrimary) {
  StandbySource rig{{{"wal_receiver_timeout", "4s"}}};
  rig.write(
      "SET allow_system_table_mods = on; ALTER FUNCTION pg_last_xact_replay_timestamp RENAME TO real_timestamp;"
      "CREATE FUNCTION pg_catalog.pg_last_xact_replay_timestamp() RETURNS timestamptz RETURN now() - interval '1 "
      "hour'");
  rig.add_groups();
  const Timestamp added = wall_clock();
  const Process extract{rig.home.daemon("ext")};
  wait_for("the warning", [&] { return has(extract.errors_so_far(), "target_session_attrs=primary"); });
  wait_for("a heartbeat", [&] { return last_claim(rig.home) != Timestamp{}; });
  EXPECT_FALSE(rig.is_at_log_end());
  EXPECT_LT(last_claim(rig.home), added);

  rig.source.sql("ALTER SYSTEM SET primary_conninfo = '" + rig.primary.admin().conninfo() +
                 " target_session_attrs=primary'");
  rig.source.sql("SELECT pg_reload_conf()");
  const Timestamp changed = wall_clock();
  wait_for("a claim", [&] { return last_claim(rig.home) > changed && rig.is_at_log_end(); });
}

}  // namespace
}  // namespace redogate::test
