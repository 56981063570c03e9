// Heartbeats, from the source's word to a far replicat's lag and its history.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "admin/groups/group_view.h"
#include "common/trail/reader.h"
#include "extract/pump/pump_checkpoint.h"
#include "extract/run/extract_group.h"
#include "tests/support/health_pages.h"
#include "tests/support/kafka_rig.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

admin::GroupView view_in(const TestHome& home, const std::string& name) {
  const Home seen{local_file_system(), home.path()};
  return admin::view_of(seen, seen.find_group(name).value());
}

void wait_for_no_lag(const TestHome& home, const std::string& name = "rep") {
  wait_for("no lag of " + name, [&] {
    const admin::GroupView view = view_in(home, name);
    return view.heartbeat && view.lag == 0s;
  });
}

void wait_for_silence(const TestHome& home, const std::string& name = "rep") {
  wait_for("the lag of " + name, [&] { return view_in(home, name).lag > kLongestHeartbeatGap; });
}

void wait_for_log_end(const TestHome& home) {
  wait_for("LOGEND", [&] { return has(home.rgsci("SEND rep, LOGEND"), "YES"); });
}

// Waits for a heartbeat that is written well after `time`, and tells whether it claims that time.
bool comes_to_claim(const TestHome& home, Timestamp time) {
  std::optional<Heartbeat> last;
  wait_for("a later heartbeat", [&] {
    last = trail::find_last_heartbeat(local_file_system(), home / "dirdat/aa");
    return last && last->hops.front().time > time + 1500ms;
  });
  return last.value().complete_until > time;
}

// A pair's trail, pumped on to a SQLite replica in another home.
struct FarReplica {
  explicit FarReplica(const TestHome& near, const std::string& more = "")
      : pages{home, fmt::format("PORT {} CLEARTEXT\nACCESSRULE, PROG *, IPADDR 127.0.0.1, ALLOW\n{}", port, more)} {
    home.replicat_parameters("sqlite:replica.db", "", "MAP public.*, TARGET *;");
    home.rgsci("ADD REPLICAT rep, EXTTRAIL ./dirdat/aa");
    write_file(
        near / "dirprm/pump.prm",
        fmt::format("EXTRACT pump\nRMTHOST 127.0.0.1, MGRPORT {}, CLEARTEXT\nRMTTRAIL ./dirdat/aa\nTABLE public.*;",
                    port));
    near.rgsci("ADD EXTRACT pump, EXTTRAILSOURCE ./dirdat/aa\nADD RMTTRAIL ./dirdat/aa, EXTRACT pump");
  }

  std::string sql(const std::string& query) const {
    return run({{"sqlite3", "-cmd", ".timeout 10000", home / "replica.db", query}}).out;
  }

  TestHome home;
  std::uint16_t port = free_port();
  HealthPages pages;
};

TEST(Heartbeats, AFarSiteIsGreenOnlyWhileTheWholeWayIsOpen) {
  const Pair pair;
  const FarReplica far{pair.home, "LAGCRITICALSECONDS 3"};
  far.home.rgsci("START MGR\nSTART rep");
  far.pages.wait_for_health("REPLICAT REP lags");  // Nothing has ever come.
  pair.home.rgsci("START ext\nSTART pump");
  wait_for_no_lag(far.home);
  far.pages.wait_for_health("# 200");
  EXPECT_THAT(far.home.rgsci("INFO rep"), HasSubstr("EXT ==> PUMP"));
  pair.source.sql(ledger_rows(1, 3));
  pair.source.cluster->flush();
  wait_for_log_end(far.home);
  EXPECT_EQ(far.sql("SELECT count(*) FROM ledger"), "3\n");

  for (const std::string group : {"pump", "ext"}) {
    pair.home.rgsci("STOP " + group);
    EXPECT_THAT(far.home.rgsci("SEND rep, LOGEND"), AllOf(HasSubstr("NO."), HasSubstr("no heartbeat shows")));
    far.pages.wait_for_health("REPLICAT REP lags");
    EXPECT_GT(far.pages.metric("lag_seconds"), 3);
    EXPECT_THAT(far.home.rgsci("LAG rep"), Not(HasSubstr("At EOF")));
    far.home.rgsci("STOP rep");
    EXPECT_GT(view_in(far.home, "rep").lag, 3s) << "a stopped replicat knows it from its trail";
    far.home.rgsci("START rep");
    EXPECT_GT(view_in(far.home, "rep").lag, 3s) << "a restart does not forget it";
    pair.home.rgsci("START " + group);
    far.pages.wait_for_health("# 200");
  }
  EXPECT_THAT(far.home.trail(), Not(HasSubstr("HEARTBEAT")));
  EXPECT_THAT(far.home.rgsci("DUMP TRAIL ./dirdat/aa, FORMAT JSON, HEARTBEATS"),
              AllOf(HasSubstr(R"({"op":"HEARTBEAT")"), HasSubstr(R"("group":"pump")"), HasSubstr("INSERT")));
}

TEST(Heartbeats, AManagerThatCannotWriteWhatComesIsNotHealthy) {
  const Pair pair;
  const FarReplica far{pair.home};
  pair.home.once("ext");
  far.home.rgsci("START MGR");
  pair.home.once("pump");
  flip_bit(far.home / "dirdat/aa000000000", 20);
  pair.home.try_once("pump");
  far.pages.wait_for_health("MANAGER cannot receive trails");
  flip_bit(far.home / "dirdat/aa000000000", 20);
  pair.home.once("pump");
  far.pages.wait_for_health("# 200");
}

TEST(Heartbeats, WriteNothingOnEitherSideAndStandStillWithoutTheSource) {
  Cluster cluster{{{"autovacuum", "off"}}};
  const Pair pair{"", cluster};
  pair.home.rgsci("START ER *");
  wait_for_log_end(pair.home);
  const std::string next_xid = "SELECT pg_snapshot_xmax(pg_current_snapshot())";
  const std::string row_version = "SELECT xmin FROM redogate.checkpoint";
  const std::string before = pair.source.sql(next_xid) + pair.target.sql(row_version);
  EXPECT_TRUE(comes_to_claim(pair.home, wall_clock()));
  EXPECT_EQ(pair.source.sql(next_xid) + pair.target.sql(row_version), before);

  cluster.stop();
  EXPECT_FALSE(comes_to_claim(pair.home, wall_clock()));
  wait_for_silence(pair.home);
  cluster.start();
  wait_for_no_lag(pair.home);
}

TEST(Heartbeats, ClaimNothingThatWaitsForAStandby) {
  Cluster cluster;
  const Pair pair{"", cluster};
  pair.home.rgsci("START ER *");
  wait_for_no_lag(pair.home);
  EXPECT_TRUE(comes_to_claim(pair.home, wall_clock()));
  pair.source.sql("ALTER SYSTEM SET synchronous_standby_names = 'away'");
  pair.source.sql("SELECT pg_reload_conf()");
  wait_for("the setting", [&] { return pair.source.sql("SHOW synchronous_standby_names") == "away"; });
  EXPECT_FALSE(comes_to_claim(pair.home, wall_clock()));  // The standby may have been promoted.
  pair.source.sql("SET synchronous_commit = local;" + ledger_rows(1, 1));
  EXPECT_FALSE(comes_to_claim(pair.home, wall_clock()));
  wait_for_silence(pair.home);
}

TEST(Heartbeats, AtAStandbyClaimOnlyWhatItHasHeardOfAndReplayed) {
  Cluster primary;
  Cluster standby{{{"wal_receiver_timeout", "2s"}}, &primary};
  const Pair pair{"TRANLOGOPTIONS STREAM", primary};
  const Database at_standby{&standby, pair.source.name};
  wait_for("the database", [&] {
    return standby.admin().sql("SELECT count(*) FROM pg_database WHERE datname = '" + at_standby.name + "'") == "1";
  });
  pair.home.extract_parameters(at_standby, "TRANLOGOPTIONS STREAM");
  pair.home.rgsci("START ER *");
  const auto wait_for_claim = [&](Timestamp time) {
    wait_for("a claim", [&] { return comes_to_claim(pair.home, time); });
  };
  wait_for_claim(wall_clock());

  at_standby.sql("SELECT pg_wal_replay_pause()");
  wait_for("the pause", [&] { return at_standby.sql("SELECT pg_get_wal_replay_pause_state()") == "paused"; });
  pair.source.sql(ledger_rows(1, 1));
  EXPECT_FALSE(comes_to_claim(pair.home, wall_clock() + 500ms));
  at_standby.sql("SELECT pg_wal_replay_resume()");
  wait_for_claim(wall_clock());

  primary.stop();
  EXPECT_FALSE(comes_to_claim(pair.home, wall_clock()));
}

TEST(Heartbeats, OfAnArchiveClaimOnlyItsLastCommit) {
  Cluster cluster{{{"archive_mode", "on"}}};
  const Pair pair{"TRANLOGOPTIONS ARCHIVEDLOGONLY, ALTARCHIVELOGDEST " + cluster.archive().string(), cluster};
  const Timestamp before = wall_clock();
  pair.source.sql(ledger_rows(1, 1));
  const Timestamp after = wall_clock();
  cluster.archive_current_segment();
  pair.home.rgsci("START ER *");
  pair.wait_until_equal();
  wait_for("the commit's heartbeat", [&] { return comes_to_claim(pair.home, before); });
  EXPECT_FALSE(comes_to_claim(pair.home, after + 1s));
  wait_for_silence(pair.home);
  wait_for_silence(pair.home, "ext");
}

TEST(Heartbeats, ReachEachTrailAlsoOneThatIsEncrypted) {
  const Database source = Cluster::shared_source().create(kLedger + "CREATE TABLE quiet (id int PRIMARY KEY)");
  const TestHome home;
  home.rgsci("ADD CREDENTIALSTORE\nADD MASTERKEY");
  home.add_extract(source, "ENCRYPTTRAIL", "TABLE public.ledger;\nEXTTRAIL ./dirdat/bb\nTABLE public.quiet;");
  home.rgsci("ADD EXTTRAIL ./dirdat/bb, EXTRACT ext");
  source.sql(ledger_rows(1, 1));
  source.cluster->flush();
  const Timestamp committed = wall_clock();
  home.once("ext");
  for (const char* trail : {"dirdat/aa", "dirdat/bb"})
    EXPECT_GT(trail::find_last_heartbeat(local_file_system(), home / trail).value().complete_until, committed) << trail;
  EXPECT_THAT(home.rgsci("DUMP TRAIL ./dirdat/aa, HEARTBEATS"),
              AllOf(HasSubstr("INSERT"), HasSubstr("Heartbeat of EXT")));
}

TEST(Heartbeats, ReachAReplicatForKafka) {
  const KafkaRig rig{kLedger, ""};
  rig.home.rgsci("START ER *");
  wait_for_no_lag(rig.home);
  EXPECT_THAT(rig.home.rgsci("INFO HEARTBEAT, REPLICAT rep"), HasSubstr("complete until"));
  EXPECT_THAT(rig.home.try_rgsci("ADD HEARTBEATTABLE, REPLICAT rep").err, HasSubstr("this is for a database"));
  rig.home.rgsci("STOP ext");
  wait_for_silence(rig.home);
}

TEST(Heartbeats, ADeferralIsNoFaultButSilenceBehindItIs) {
  const Pair pair;
  pair.home.replicat_parameters(pair.target.conninfo(), "DEFERAPPLYINTERVAL 1 HOUR");
  const HealthPages pages{pair.home, "LAGCRITICALSECONDS 1"};
  pair.home.rgsci("START ER *\nSTART MGR");
  pair.source.sql(ledger_rows(1, 1));
  wait_for("the deferral", [&] { return pages.metric("deferred_seconds") > 2; });
  pages.wait_for_health("# 200");
  pair.home.rgsci("STOP ext");
  pages.wait_for_health("REPLICAT REP lags");
}

TEST(Heartbeats, FilesWithNothingElseArePurged) {
  const Pair pair{"CHECKPOINTSECS 1"};
  pair.source.sql(ledger_rows(1, 1));
  const std::string purge = "PURGEOLDEXTRACTS ./dirdat/*\nCHECKSECONDS 1";
  const FarReplica far{pair.home, purge};
  write_file(pair.home / "dirprm/mgr.prm", purge);
  const Home near{local_file_system(), pair.home.path()};
  extract::alter_trail(near, "ext", "./dirdat/aa", 150);  // Far less than the commands take.
  extract::PumpCheckpoint pump = extract::read_pump_checkpoint(near, "pump");
  pump.file_bytes.begin()->second = 150;
  extract::write_pump_checkpoint(near, "pump", pump);
  far.home.rgsci("START MGR\nSTART rep");
  pair.home.rgsci("START ER *\nSTART MGR");
  for (const TestHome* home : {&pair.home, &far.home}) {
    wait_for("the purge", [&] {
      const auto sequences = trail::list_files(local_file_system(), *home / "dirdat/aa");
      return !sequences.empty() && sequences.front() >= 4;
    });
    home->rgsci("KILL ER *\nSTART ER *");
  }
  pair.source.sql(ledger_rows(2, 2));
  pair.wait_until_equal();
  wait_for("the far row", [&] { return far.sql("SELECT count(*) FROM ledger") == "2\n"; });
}

TEST(Heartbeats, TheHistoryIsKeptOnTheTargetWithinItsBounds) {
  const Pair pair;
  const auto login = [](const Database& database) {
    return fmt::format("DBLOGIN SOURCEDB \"{}\"\n", database.conninfo());
  };
  EXPECT_THAT(pair.home.rgsci(login(pair.source) + "ADD HEARTBEATTABLE\nINFO HEARTBEATTABLE"),
              HasSubstr("is a source"));
  EXPECT_EQ(pair.source.sql("SELECT to_regnamespace('redogate') IS NULL"), "t");
  EXPECT_THAT(pair.home.try_rgsci("ALTER HEARTBEATTABLE, FREQUENCY 5").err, HasSubstr("Run ADD HEARTBEATTABLE"));
  EXPECT_THAT(
      pair.home.rgsci(login(pair.target) + "ADD HEARTBEATTABLE, FREQUENCY 30\nALTER HEARTBEATTABLE, FREQUENCY 1, "
                                           "RETENTION_TIME 2\nINFO HEARTBEAT"),
      AllOf(HasSubstr("redogate.gg_lag_history"), HasSubstr("1 second(s)"), HasSubstr("2 day(s)")));
  pair.target.sql(
      "INSERT INTO redogate.gg_heartbeat_history (incoming_replicat, heartbeat_received_ts, incoming_lag, highest_lag) "
      "VALUES ('stale', now() - interval '3 days', 0, 0), ('young', now() - interval '1 day', 0, 0)");
  const auto wait_for_entry = [&](const std::string& condition) {
    wait_for(condition, [&] { return pair.target.sql("SELECT count(*) > 0 FROM redogate." + condition) == "t"; });
  };
  pair.home.rgsci("START ER *");
  wait_for_entry("gg_lag WHERE incoming_path = 'EXT ==> REP' AND incoming_lag = 0 AND incoming_heartbeat_age < 3");
  const std::string replicats = "SELECT DISTINCT incoming_replicat FROM redogate.gg_lag_history ORDER BY 1";
  EXPECT_EQ(pair.target.sql(replicats), "rep young");
  pair.home.rgsci("DELETE HEARTBEATENTRY young");
  EXPECT_EQ(pair.target.sql(replicats), "rep");

  postgres::Connection blocker = pair.target.connect();
  blocker.execute("BEGIN; LOCK redogate.gg_heartbeat");
  wait_for("the warning", [&] { return has(read_file(pair.home / "dirrpt/rep.rpt"), "RG-1212"); });
  pair.source.sql(ledger_rows(1, 1));
  pair.wait_until_equal();
  blocker.execute("COMMIT");
  pair.home.rgsci("STOP ext");
  wait_for_entry("gg_lag_history WHERE incoming_lag > 3 AND highest_lag >= incoming_lag");

  EXPECT_THAT(pair.home.rgsci("DELETE HEARTBEATTABLE\nLIST OBJECTS rep"), Not(HasSubstr("gg_lag")));
  EXPECT_THAT(pair.home.rgsci("ADD HEARTBEATTABLE\nLIST OBJECTS rep"), HasSubstr("view redogate.gg_lag"));
  pair.home.rgsci("STOP rep\nDELETE OBJECTS rep !");
  EXPECT_EQ(pair.target.sql("SELECT to_regnamespace('redogate') IS NULL"), "t");
}

TEST(Heartbeats, ACommitThatIsNotFlushedYetIsNotClaimed) {
  Cluster server;
  const Pair pair{"", server};
  pair.home.rgsci("START ext");
  const pid_t writer = std::stoi(pair.source.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"));
  ::kill(writer, SIGSTOP);
  pair.source.sql("SET synchronous_commit = off;" + ledger_rows(1, 1));
  const Timestamp committed = wall_clock();
  std::optional<Heartbeat> last;
  wait_for("a later heartbeat", [&] {
    last = trail::find_last_heartbeat(local_file_system(), pair.home / "dirdat/aa");
    return last && last->hops.front().time > committed + 1500ms;
  });
  const bool is_in_trail = trail::find_last_commit(local_file_system(), pair.home / "dirdat/aa") != Csn{};
  ::kill(writer, SIGCONT);
  EXPECT_TRUE(is_in_trail || last.value().complete_until <= last.value().hops.front().time - 600ms);
}

TEST(Heartbeats, SqliteHasTheHistoryToo) {
  const Pair pair;
  const FarReplica far{pair.home};
  far.home.rgsci("START MGR\nSTART rep");
  pair.home.rgsci("START ext\nSTART pump");
  wait_for("the database",
           [&] { return far.home.try_rgsci("ADD HEARTBEATTABLE, REPLICAT rep, FREQUENCY 1").status == 0; });
  wait_for("an entry", [&] {
    return far.sql("SELECT incoming_path FROM redogate_gg_lag WHERE incoming_heartbeat_age BETWEEN 0 AND 3") ==
           "EXT ==> PUMP ==> REP\n";
  });
  EXPECT_THAT(far.home.rgsci("INFO HEARTBEAT"), HasSubstr("EXT ==> PUMP ==> REP: lag"));
  far.home.rgsci("STOP rep\nDELETE OBJECTS rep !");
  EXPECT_EQ(far.sql("SELECT count(*) FROM sqlite_schema WHERE name LIKE 'redogate%'"), "0\n");
}

}  // namespace
}  // namespace redogate::test
