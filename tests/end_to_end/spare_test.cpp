// Spares, and groups on other machines. Namespaces stand in for a machine. A lost lease is played by removing the
// lock's file from under a process that is paused; scripts/test-nfs has the real thing.
#include "common/daemon/spare.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <thread>

#include "common/daemon/fenced_file_system.h"
#include "common/daemon/mounts.h"
#include "common/daemon/status.h"
#include "tests/support/messages.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kFromAnyMachine = "TRANLOGOPTIONS STREAM";

Home real_home(const TestHome& home) { return {local_file_system(), home.path()}; }

Launch as_spare(const TestHome& home, const std::string& group) {
  Launch launch = home.daemon(group);
  launch.words.emplace_back("--spare");
  return launch;
}

// A daemon with a host name and process ids of its own. Its id there is 1.
class OtherMachine : public Process {
 public:
  OtherMachine(const std::string& host, Launch launch) : Process{in_namespaces(host, std::move(launch))} {}

  void signal_daemon(int signal) const {
    ::kill(std::stoi(run_well({{"cat", fmt::format("/proc/{0}/task/{0}/children", id())}})), signal);
  }

 private:
  static Launch in_namespaces(const std::string& host, Launch launch) {
    launch.words.insert(launch.words.begin(), {"unshare", "--map-root-user", "--uts", "--pid", "--mount-proc",
                                               "--kill-child", "sh", "-c", R"(hostname "$0" && exec "$@")", host});
    return launch;
  }
};

std::size_t spares_of(const TestHome& home, const std::string& group) {
  return list_spares(real_home(home), {GroupKind::kExtract, group}).size();
}

void wait_for_spares(const TestHome& home, const std::string& group, std::size_t count = 1) {
  wait_for("a spare of " + group, [&] { return spares_of(home, group) == count; });
}

void wait_until_it_runs_on(const TestHome& home, const std::string& group, const std::string& host) {
  wait_for(group + " on " + host, [&] {
    const auto holder = GroupLock::find_holder(real_home(home), group);
    return holder && holder->host == host && std::filesystem::exists(run_folder(real_home(home), group, holder->run)) &&
           home.try_rgsci("SEND " + group + ", STATUS").status == 0 &&
           observe_status(real_home(home), group).state == RunState::kRunning;
  });
}

// Rows that are made, changed and removed, so that a change which is lost or comes twice leaves a trace.
class SteadyLoad {
 public:
  explicit SteadyLoad(const Database& source)
      : work_{std::async(std::launch::async, [this, &source] {
          postgres::Connection connection = source.connect();
          for (int id = 1; !is_over_; id += 3, std::this_thread::sleep_for(10ms)) {
            connection.execute(ledger_rows(id, id + 2) +
                               fmt::format("UPDATE ledger SET note = md5(note) WHERE id IN (1, {}); "
                                           "DELETE FROM ledger WHERE id = {}",
                                           id, id + 1));
          }
        })} {}
  SteadyLoad(const SteadyLoad&) = delete;
  ~SteadyLoad() { is_over_ = true; }

  void end() {
    is_over_ = true;
    work_.get();
  }

 private:
  std::atomic<bool> is_over_ = false;
  std::future<void> work_;
};

void expect_an_equal_target(const Pair& pair) {
  pair.home.rgsci(kWait);
  EXPECT_NE(pair.target.sql("SELECT count(*) FROM ledger"), "0");
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(Spares, TakeOverFromOneKilledMachineAfterAnother) {
  const Pair pair{kFromAnyMachine};
  SteadyLoad load{pair.source};
  std::map<std::string, std::unique_ptr<OtherMachine>> running;
  for (int round = 0; round < 4; ++round) {
    for (const std::string group : {"ext", "rep"}) {
      const std::string host = fmt::format("machine{}", round);
      auto spare = std::make_unique<OtherMachine>(host, as_spare(pair.home, group));
      if (round > 0) {
        wait_for_spares(pair.home, group);
        running[group]->signal_daemon(SIGKILL);
      }
      wait_until_it_runs_on(pair.home, group, host);
      running[group] = std::move(spare);
    }
  }
  load.end();
  expect_an_equal_target(pair);
  EXPECT_THAT(pair.home.rgsci("VIEW REPORT ext"), has_message(Code::kSpare, "on machine2"));
}

TEST(Spares, ASecondProcessThatIsNoSpareStillRefuses) {
  const Pair pair{kFromAnyMachine};
  const OtherMachine first{"oslo", pair.home.daemon("ext")};
  wait_until_it_runs_on(pair.home, "ext", "oslo");
  const Outcome second = run(pair.home.daemon("ext"));
  EXPECT_EQ(second.status, 3);
  EXPECT_THAT(second.err, has_message(Code::kGroupRunning, "process 1 on oslo"));
  EXPECT_THAT(pair.home.try_rgsci("DELETE ext").err, HasSubstr("on oslo"));
  EXPECT_THAT(pair.home.rgsci("START ext"), HasSubstr("already running, as process 1 on oslo"));

  Launch once = as_spare(pair.home, "ext");
  once.words.emplace_back("--once");
  EXPECT_EQ(run(once).status, 2);
}

TEST(Spares, WaitBehindAPausedProcessThatKeepsItsLock) {
  const Pair pair{kFromAnyMachine};
  const OtherMachine first{"oslo", pair.home.daemon("ext")};
  wait_until_it_runs_on(pair.home, "ext", "oslo");
  first.signal_daemon(SIGSTOP);
  const OtherMachine spare{"bergen", as_spare(pair.home, "ext")};
  wait_for_spares(pair.home, "ext");
  pair.source.sql(ledger_rows(1, 10));
  std::this_thread::sleep_for(1s);
  EXPECT_THAT(pair.home.rgsci("INFO ext"), AllOf(HasSubstr("oslo"), HasSubstr("process 1 on bergen")));
  EXPECT_THAT(pair.home.trail(), Not(HasSubstr("INSERT")));

  first.signal_daemon(SIGCONT);
  pair.home.rgsci("START rep");
  expect_an_equal_target(pair);
  EXPECT_EQ(spares_of(pair.home, "ext"), 1U);
}

TEST(Spares, AProcessThatWakesUpWithoutItsLockWritesNothingAndBecomesTheSpare) {
  const Pair pair{kFromAnyMachine};
  SteadyLoad load{pair.source};
  std::vector<std::unique_ptr<OtherMachine>> machines;
  for (const std::string group : {"ext", "rep"}) {
    const auto& first = *machines.emplace_back(std::make_unique<OtherMachine>("oslo", as_spare(pair.home, group)));
    wait_until_it_runs_on(pair.home, group, "oslo");
    const auto& second = *machines.emplace_back(std::make_unique<OtherMachine>("bergen", as_spare(pair.home, group)));
    wait_for_spares(pair.home, group);
    first.signal_daemon(SIGSTOP);
    std::filesystem::remove(real_home(pair.home).lock_file(group));
    wait_until_it_runs_on(pair.home, group, "bergen");

    first.signal_daemon(SIGCONT);
    wait_for_spares(pair.home, group);
    EXPECT_THAT(first.errors_so_far(), has_message(Code::kLockLost, group + ".lock"));
    EXPECT_TRUE(pair.home.shows(group, "RUNNING"));
    EXPECT_THAT(second.errors_so_far(), Not(HasSubstr("ERROR")));
  }
  load.end();
  expect_an_equal_target(pair);
}

TEST(Spares, AReplicatEndsTheSessionsThatAHungOneHasLeftOpen) {
  const Pair pair{kFromAnyMachine};
  postgres::Connection user = pair.target.connect();
  pair.home.rgsci("START ext");
  Process first{pair.home.daemon("rep")};
  pair.source.sql(ledger_rows(1, 1));
  pair.wait_until_equal();
  const OtherMachine spare{"bergen", as_spare(pair.home, "rep")};
  wait_for_spares(pair.home, "rep");

  // It hangs in the middle of a transaction, with its checkpoint's row locked.
  user.execute("BEGIN; SELECT FROM ledger FOR UPDATE");
  pair.source.sql("UPDATE ledger SET note = 'changed';" + ledger_rows(2, 5));
  wait_for("the lock", [&] { return pair.target.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") != "0"; });
  ::kill(first.id(), SIGSTOP);
  std::filesystem::remove(real_home(pair.home).lock_file("rep"));
  wait_for("the takeover", [&] { return has(spare.errors_so_far(), "RG-1044"); });
  user.execute("COMMIT");
  expect_an_equal_target(pair);

  const Outcome woken = first.end(SIGCONT);
  EXPECT_EQ(woken.status, 1);
  EXPECT_THAT(woken.err, has_message(Code::kLockLost, "REPLICAT REP"));
  EXPECT_TRUE(pair.home.shows("rep", "RUNNING"));
}

TEST(Spares, TakeOverAfterSigtermOrAnAbendButNotAfterStopOrKill) {
  const Pair pair{kFromAnyMachine};
  pair.home.rgsci("START ext");
  const auto process = [&] { return GroupLock::holder(real_home(pair.home), "rep"); };
  Process first{pair.home.daemon("rep")};
  wait_for("the first", [&] { return pair.home.shows("rep", "RUNNING"); });
  Process second{as_spare(pair.home, "rep")};
  wait_for_spares(pair.home, "rep");
  EXPECT_EQ(first.end(SIGTERM).status, 0);
  wait_for("the second", [&] { return process() == second.id(); });

  for (const std::string command : {"STOP", "KILL"}) {
    EXPECT_THAT(pair.home.rgsci("START rep, SPARE\nINFO ALL"), HasSubstr("(1 spare)"));
    pair.home.rgsci(command + " rep");
    std::this_thread::sleep_for(600ms);
    EXPECT_EQ(process(), std::nullopt);
    EXPECT_THAT(pair.home.rgsci("ALTER rep, EXTSEQNO 0\nINFO rep"), HasSubstr("waiting for START"));
    const pid_t spare = list_spares(real_home(pair.home), {GroupKind::kReplicat, "rep"}).at(0).holder.process;
    EXPECT_THAT(pair.home.rgsci("START rep"), HasSubstr(fmt::format("process {}", spare)));
  }

  Process last{as_spare(pair.home, "rep")};
  wait_for_spares(pair.home, "rep");
  pair.target.sql(ledger_rows(1, 1));
  pair.source.sql(ledger_rows(1, 1));
  const Outcome outcome = last.wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, AllOf(has_message(Code::kSpare, "takes over"), has_message(Code::kDuplicateKey, "ledger")));
}

TEST(Spares, RgsciReachesAGroupOnAnotherMachineWithoutSignalsOrSockets) {
  const Pair pair{kFromAnyMachine};
  {
    OtherMachine far{"oslo", pair.home.daemon("ext")};
    wait_until_it_runs_on(pair.home, "ext", "oslo");
    // From a machine where process 1 is rgsci itself.
    const auto from_bergen = [&](const std::string& command) {
      return OtherMachine{"bergen",
                          {{Path{PROGRAM_DIR} / "rgsci", "--home", pair.home.path(), "--json", "-c", command}}}
          .wait();
    };
    EXPECT_THAT(from_bergen("INFO ext").out, AllOf(HasSubstr("RUNNING"), HasSubstr(R"("host":"oslo")")));
    EXPECT_EQ(from_bergen("SEND ext, SHOWTRANS").status, 0);
    EXPECT_THAT(pair.home.try_rgsci("SEND ext, NONSENSE").err, HasSubstr("NONSENSE"));
    EXPECT_EQ(from_bergen("STOP ext").status, 0);
    EXPECT_EQ(far.wait().status, 0);
    EXPECT_TRUE(pair.home.shows("ext", "STOPPED"));
  }
  OtherMachine far{"oslo", pair.home.daemon("ext")};
  wait_until_it_runs_on(pair.home, "ext", "oslo");
  OtherMachine spare{"bergen", as_spare(pair.home, "ext")};
  wait_for_spares(pair.home, "ext");
  pair.home.rgsci("STOP ext, SPARE");
  EXPECT_EQ(spare.wait().status, 0);
  EXPECT_TRUE(pair.home.shows("ext", "RUNNING"));
  pair.home.rgsci("KILL ext");
  EXPECT_EQ(far.wait().status, 128 + SIGKILL);
  EXPECT_TRUE(pair.home.shows("ext", "ABENDED"));
}

TEST(Spares, EndWithTheirGroupAndShowAMistakeAtOnce) {
  const Pair pair{kFromAnyMachine};
  pair.home.rgsci("STOP rep");
  Process spare{as_spare(pair.home, "rep")};
  wait_for_spares(pair.home, "rep");
  pair.home.rgsci("DELETE rep");
  EXPECT_EQ(spare.wait().status, 0);

  pair.home.rgsci("START ext");
  pair.home.extract_parameters(pair.source, "NONSENSE");
  EXPECT_EQ(run(as_spare(pair.home, "ext")).status, 2);
}

TEST(Spares, AManagerThatTakesOverStartsWhatHasDiedAndNotWhatWasStopped) {
  const Pair pair{kFromAnyMachine};
  write_file(pair.home / "dirprm/mgr.prm", "AUTOSTART ER *");
  const OtherMachine first{"oslo", pair.home.daemon("mgr")};
  wait_until_it_runs_on(pair.home, "ext", "oslo");
  wait_until_it_runs_on(pair.home, "rep", "oslo");
  const OtherMachine second{"bergen", as_spare(pair.home, "mgr")};
  wait_for_spares(pair.home, "mgr");
  pair.home.rgsci("STOP rep");
  first.signal_daemon(SIGKILL);
  wait_until_it_runs_on(pair.home, "mgr", "bergen");
  wait_until_it_runs_on(pair.home, "ext", "bergen");
  EXPECT_TRUE(pair.home.shows("rep", "STOPPED"));
}

TEST(Spares, AfterAnUpgradeTheManagerStartsOnlyWhatRanBefore) {
  const Pair pair{kFromAnyMachine};
  write_file(pair.home / "dirprm/mgr.prm", "AUTOSTART REPLICAT *");
  write_file(pair.home / "dirpcs/mgr.resume", "ext\n");
  EXPECT_THAT(pair.home.rgsci("START MGR\nVIEW REPORT mgr"),
              AllOf(has_message(Code::kGroupStarted, "EXTRACT EXT"), Not(HasSubstr("REPLICAT REP"))));
  wait_for("the extract", [&] { return pair.home.shows("ext", "RUNNING"); });
  EXPECT_FALSE(std::filesystem::exists(pair.home / "dirpcs/mgr.resume"));
}

TEST(Spares, APumpsSpareGoesOnWhereTheRemoteTrailEnds) {
  const Pair pair{kFromAnyMachine};
  const TestHome far;
  const std::uint16_t port = free_port();
  pair.home.rgsci("ADD CERTIFICATES near.example, 127.0.0.1");
  std::filesystem::create_directories(far / "dircrd");
  std::filesystem::rename(pair.home / "dircrd/tls/for/127.0.0.1", far / "dircrd/tls");
  write_file(far / "dirprm/mgr.prm", fmt::format("PORT {}", port));
  far.replicat_parameters(pair.target.conninfo());
  far.rgsci("ADD REPLICAT rep, EXTTRAIL ./dirdat/ra\nSTART MGR\nSTART rep");
  write_file(pair.home / "dirprm/pump.prm",
             fmt::format("EXTRACT pump\nRMTHOST 127.0.0.1, MGRPORT {}\nRMTTRAIL ./dirdat/ra\nTABLE public.*;\n", port));
  pair.home.rgsci("ADD EXTRACT pump, EXTTRAILSOURCE ./dirdat/aa\nADD RMTTRAIL ./dirdat/ra, EXTRACT pump\nSTART ext");
  SteadyLoad load{pair.source};
  const OtherMachine first{"oslo", as_spare(pair.home, "pump")};
  wait_until_it_runs_on(pair.home, "pump", "oslo");
  const OtherMachine second{"bergen", as_spare(pair.home, "pump")};
  wait_for_spares(pair.home, "pump");
  first.signal_daemon(SIGSTOP);
  std::filesystem::remove(real_home(pair.home).lock_file("pump"));
  wait_until_it_runs_on(pair.home, "pump", "bergen");
  first.signal_daemon(SIGCONT);
  wait_for_spares(pair.home, "pump");
  second.signal_daemon(SIGKILL);
  wait_until_it_runs_on(pair.home, "pump", "oslo");
  load.end();
  pair.wait_until_equal();
}

// As if it had been paused after each look at its lock.
TEST(Spares, AnEarlierHolderCanReplaceAndRemoveNothingEvenIfItBelievesInItsLock) {
  const TestHome folder;
  const Home home = real_home(folder);
  const Path own = run_folder(home, "ext", 1);
  home.files().create_directories(own);
  const auto files = fenced_file_system([] {}, own);
  const Path file = folder / "dirchk/kept";
  files->replace_durably(file, "first");
  files->rename(file, folder / "dirchk/aside");
  files->replace_durably(file, "second");
  files->remove(folder / "dirchk/missing");
  EXPECT_THAT(folder.files_in("dirchk"), ElementsAre("aside", "kept"));

  const GroupLock next_holder{home, {GroupKind::kExtract, "ext"}};
  EXPECT_THROW(files->replace_durably(file, "stale"), Error);
  EXPECT_THROW(files->rename(folder / "dirchk/aside", file), Error);
  EXPECT_THROW(files->remove(file), Error);
  EXPECT_EQ(read_file(file), "second");
  EXPECT_EQ(read_file(folder / "dirchk/aside"), "first");
}

TEST(Spares, AreRefusedWhereLocksDoNotFence) {
  const auto advice = [](const std::string& type, const std::string& options) {
    const auto obstacle = obstacle_to_spares({"/shared", type, options});
    return obstacle ? std::string{obstacle->next_step()} : "fit";
  };
  EXPECT_EQ(advice("ext4", "rw"), "fit");
  EXPECT_EQ(advice("ceph", "rw"), "fit");
  EXPECT_EQ(advice("nfs4", "rw,vers=4.2,hard,lookupcache=pos,local_lock=none"), "fit");
  EXPECT_THAT(advice("nfs4", "rw,vers=4.2,hard,local_lock=none"), HasSubstr("lookupcache=positive"));
  EXPECT_THAT(advice("nfs4", "rw,soft,lookupcache=pos"), HasSubstr("hard"));
  EXPECT_THAT(advice("nfs4", "rw,hard,lookupcache=pos,local_lock=all"), HasSubstr("local_lock=all"));
  EXPECT_THAT(advice("gfs2", "rw,localflocks"), HasSubstr("localflocks"));
  for (const std::string type : {"nfs", "cifs", "fuse.sshfs"})
    EXPECT_THAT(advice(type, "rw,hard,lookupcache=pos"), HasSubstr("NFS 4"));
  EXPECT_EQ(mount_of("/proc/no/such/file").type, "proc");
}

}  // namespace
}  // namespace redogate::test
