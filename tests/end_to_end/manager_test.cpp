// The manager, and life under systemd.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/base/unique_fd.h"
#include "common/daemon/status.h"
#include "tests/support/messages.h"
#include "tests/support/test_home.h"
#include "tests/support/trail_files.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Status status_of(const TestHome& home, const std::string& group) {
  return observe_status({local_file_system(), home.path()}, group);
}

// Stands in for systemd's end of NOTIFY_SOCKET.
class Supervisor {
 public:
  Supervisor() {
    sockaddr_un address{AF_UNIX, {}};
    path().copy(address.sun_path, sizeof address.sun_path - 1);
    if (::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      throw_system_error(errno, "bind", path());
  }

  Variables variables() const { return {{"NOTIFY_SOCKET", path()}, {"WATCHDOG_USEC", "400000"}}; }
  void expect(const std::string& message) {
    wait_for(message, [&] {
      std::array<char, 4096> received{};
      return ::recv(socket_.get(), received.data(), received.size() - 1, MSG_DONTWAIT) > 0 &&
             has(received.data(), message);
    });
  }

 private:
  std::string path() const { return folder_ / "notify"; }

  ScratchFolder folder_;
  UniqueFd socket_{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
};

TEST(Manager, StartsGroupsAndRestartsOnlyThoseThatAbend) {
  const Pair pair;
  write_file(pair.home / "dirprm/mgr.prm", "AUTOSTART ER *\nAUTORESTART ER *, RETRIES 2, WAITSECONDS 0");
  EXPECT_THAT(pair.home.rgsci("START MGR\nINFO MGR"), HasSubstr("Manager is running"));
  pair.source.sql(ledger_rows(1, 3));
  pair.wait_until_equal();
  const pid_t killed = status_of(pair.home, "ext").process;
  ::kill(killed, SIGKILL);
  wait_for("the restart",
           [&] { return status_of(pair.home, "ext").process != killed && pair.home.shows("ext", "RUNNING"); });

  pair.target.sql("DELETE FROM ledger");
  pair.source.sql("DELETE FROM ledger");
  pair.wait_until_captured();
  pair.home.rgsci("STOP ext");
  wait_for("the last retry", [&] { return has(read_file(pair.home / "dirrpt/mgr.rpt"), "after 2 retries"); });
  EXPECT_EQ(status_of(pair.home, "rep").earlier_runs.size(), 2);
  EXPECT_THAT(read_file(pair.home / "dirrpt/rep.abend"), HasSubstr("3 inserts")) << "the first run's report is kept";
  EXPECT_TRUE(pair.home.shows("ext", "STOPPED"));
  EXPECT_THAT(pair.home.rgsci("STOP MGR\nINFO ALL"), HasSubstr("MANAGER     STOPPED"));
}

TEST(Manager, PurgesOnlyBehindTheSlowestReader) {
  const Pair pair;
  write_file(pair.home / "dirprm/rep2.prm", "REPLICAT rep2\nTARGETDB \"sqlite:slow.db\"\nMAP public.*, TARGET *;");
  write_file(pair.home / "dirprm/mgr.prm", "PURGEOLDEXTRACTS ./dirdat/*, MINKEEPFILES 2");
  const auto point_link_at = [&](const Path& folder) {
    std::filesystem::remove(pair.home / "link");
    std::filesystem::create_symlink(folder, pair.home / "link");
  };
  point_link_at("dirdat");
  pair.home.rgsci("ADD REPLICAT rep2, EXTTRAIL link/aa");
  const auto files_after_purge = [&] {
    pair.home.rgsci("START MGR\nSTOP MGR");  // It is running once it has done its first round.
    return trail_files_of(pair.home).size();
  };
  pair.source.sql(ledger_rows(1, 30'000));
  pair.catch_up();
  const std::size_t written = trail_files_of(pair.home).size();
  ASSERT_GT(written, 3);
  EXPECT_EQ(files_after_purge(), written);
  for (const char* astray : {"link", "nowhere"}) {  // Now nothing tells which trail it reads.
    point_link_at(astray);
    EXPECT_EQ(files_after_purge(), written) << astray;
  }
  point_link_at("dirdat");
  pair.home.once("rep2");
  flip_bit(pair.home / "dirchk/rep2.cpr", 20);
  EXPECT_EQ(files_after_purge(), written);
  flip_bit(pair.home / "dirchk/rep2.cpr", 20);
  EXPECT_EQ(files_after_purge(), 2);
  pair.source.sql(ledger_rows(-1, -1));
  pair.catch_up();
  EXPECT_THAT(pair.home.try_rgsci("ALTER rep, BEGIN 2001-01-01").err, HasSubstr("are gone"));
  pair.source.sql(ledger_rows(0, 0));
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST(Manager, SaysThatItCannotReceiveUntilItCan) {
  const TestHome home;
  const std::uint16_t port = free_port();
  const auto health = [&] {
    return run({{"curl", "-sS", "--noproxy", "*", "-w", "# %{http_code}",
                 fmt::format("http://127.0.0.1:{}/healthz", port)}})
        .out;
  };
  write_file(home / "redogate.yaml", fmt::format("metrics:\n  port: {}\n", port));
  write_file(home / "dirprm/mgr.prm", fmt::format("PORT {}", free_port()));
  EXPECT_THAT(home.rgsci("START MGR"), AllOf(HasSubstr("WARNING"), HasSubstr("ADD CERTIFICATES")));
  wait_for("/healthz to fail", [&] { return has(health(), "# 503"); });
  EXPECT_THAT(home.rgsci("INFO MGR"), HasSubstr("ADD CERTIFICATES"));
  home.rgsci("ADD CERTIFICATES 127.0.0.1, near.example");
  wait_for("/healthz to pass", [&] { return has(health(), "# 200"); });
  EXPECT_EQ(status_of(home, "mgr").problem, "");
}

TEST(Manager, ServesMetricsAndHealth) {
  const Pair pair;
  const std::uint16_t port = free_port();
  const auto get = [&](const std::string& path) {
    return run_well({{"curl", "-sS", "--noproxy", "*", "-w", "# %{http_code}\n",
                      fmt::format("http://127.0.0.1:{}{}", port, path)}});
  };
  write_file(pair.home / "redogate.yaml", fmt::format("metrics:\n  port: {}\n", port));
  write_file(pair.home / "dirprm/mgr.prm", "LAGINFOSECONDS 0");
  pair.source.sql(ledger_rows(1, 3));
  pair.catch_up();
  pair.home.rgsci("START ext\nSTART MGR");
  const std::string metrics = get("/metrics");
  EXPECT_THAT(metrics,
              AllOf(HasSubstr(R"(redogate_operations_total{group="rep",program="replicat",operation="insert"} 3)"),
                    HasSubstr(R"(redogate_group_state{group="ext",program="extract",state="running"} 1)"),
                    HasSubstr("redogate_log_held_bytes")));
  run_well({{"promtool", "check", "metrics"}, {}, metrics});
  run_well({{"promtool", "check", "rules", SOURCE_DIR "/config/prometheus/alerts.yml"}});
  EXPECT_THAT(pair.home.rgsci("VIEW REPORT mgr"), HasSubstr("Lag for EXTRACT EXT is"));
  EXPECT_EQ(get("/healthz"), "ok\n# 200\n");
  pair.home.rgsci("KILL ext");
  EXPECT_EQ(get("/healthz"), "EXTRACT EXT is ABENDED\n# 503\n");

  write_file(pair.home / "dirprm/mgr.prm", "ACCESSRULE, PROG *, IPADDR 127.*, DENY");
  pair.home.rgsci("STOP MGR\nSTART MGR");
  EXPECT_THAT(get("/metrics"), HasSubstr("# 403"));
}

TEST(Manager, EachDaemonTellsSystemdOfItsLife) {
  const Pair pair;
  for (const std::string group : {"ext", "rep", "mgr"}) {
    Supervisor supervisor;
    Process daemon{pair.home.daemon(group, supervisor.variables())};
    supervisor.expect("READY=1");
    EXPECT_TRUE(pair.home.shows(group, "RUNNING"));
    supervisor.expect("WATCHDOG=1");
    supervisor.expect("WATCHDOG=1");
    EXPECT_EQ(daemon.end(SIGTERM).status, 0);
    supervisor.expect("STOPPING=1");
  }
}

TEST(Manager, LeavesSystemdsGroupsAlone) {
  const Pair pair;
  Supervisor supervisor;
  Process extract{pair.home.daemon("ext", supervisor.variables())};
  supervisor.expect("READY=1");
  extract.end(SIGKILL);
  write_file(pair.home / "dirprm/mgr.prm", "AUTOSTART ER *\nAUTORESTART ER *, WAITSECONDS 0");
  EXPECT_THAT(pair.home.rgsci("START MGR\nSTOP MGR\nVIEW REPORT mgr"),
              AllOf(AllOf(has_message(Code::kGroupState, "EXTRACT EXT"), has_message(Code::kGroupState, "systemd")),
                    Not(HasSubstr("started EXTRACT"))));
  wait_for("the replicat", [&] { return pair.home.shows("rep", "RUNNING"); });
}

TEST(Manager, TheUnitsPassSystemdsOwnCheck) {
  const ScratchFolder folder;
  Launch verify{{"systemd-analyze", "verify", "--man=no", "--generators=no"}};
  for (const std::string unit :
       {"redogate-extract@.service", "redogate-replicat@.service", "redogate-manager.service"}) {
    std::string text = read_file(SOURCE_DIR "/config/systemd/" + unit);
    EXPECT_THAT(text, AllOf(HasSubstr("Type=notify"), HasSubstr("RestartPreventExitStatus=2 3")));
    write_file(folder / unit, text.replace(text.find("=/usr/bin") + 1, 8, PROGRAM_DIR));
    verify.words.push_back(folder / unit);
  }
  const Outcome outcome = run(verify);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, Not(HasSubstr("redogate-")));
}

}  // namespace
}  // namespace redogate::test
