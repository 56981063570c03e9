#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <vector>

#include "common/base/text.h"
#include "common/daemon/command_line.h"
#include "common/daemon/control_socket.h"
#include "common/daemon/daemon.h"
#include "common/daemon/event_loop.h"
#include "common/daemon/group_lock.h"
#include "common/daemon/home_owner.h"
#include "common/daemon/log.h"
#include "common/daemon/ready_settings.h"
#include "common/daemon/site_settings.h"
#include "common/daemon/spare.h"
#include "common/daemon/stand_in.h"
#include "common/daemon/stored_message.h"
#include "common/daemon/supervisor.h"
#include "common/daemon/tenure.h"
#include "common/params/secrets.h"

namespace redogate {
namespace {

using Work = std::function<void(Daemon&)>;

constexpr std::size_t kMostEarlierRuns = 10;
constexpr Duration kShortestGoodRun = std::chrono::minutes{10};

// Logs the exception in flight.
Error log_failure() {
  const auto logged = [](const Error& error) {
    log_error(error);
    return error;
  };
  try {
    throw;
  } catch (const Error& error) {
    return logged(error);
  } catch (const std::bad_alloc&) {
    return logged({Code::kInternal, "out of memory", "Give the process more, and start it again."});
  } catch (const std::exception& unexpected) {
    return logged({Code::kInternal, fmt::format("unexpected failure: {}", unexpected.what()),
                   "Start the group again. If it recurs, report it with this group's report file."});
  }
}

int exit_status(const Error& error) {
  switch (error.code()) {
    case Code::kUsage:
    case Code::kParameter:
    case Code::kSiteSettings:
    case Code::kCredentials:
    case Code::kMasterKey:
    case Code::kSpareUnfit:
    case Code::kUnknownGroup: return kExitUsage;
    case Code::kGroupRunning: return kExitAlreadyRunning;
    default: return kExitFailure;
  }
}

void publish_start(const Home& home, const Group& group) {
  Status status = read_status(home, group.name);
  if (status.started != Timestamp{}) {
    std::vector<Run>& runs = status.earlier_runs;
    runs.insert(runs.begin(), {status.started, std::max(status.started, status.reported), status.progress.position});
    runs.resize(std::min(runs.size(), kMostEarlierRuns));
  }
  status.state = RunState::kStarting;
  status.process = ::getpid();
  status.under_systemd = supervisor::is_present();
  status.needs_operator = false;
  status.started = wall_clock();
  status.problem.clear();
  for_display([&] { write_status(home, group.name, status); });
}

void publish_end(const Home& home, const Group& group, const std::optional<Error>& failure,
                 bool restarted_after_abend) {
  Status status = read_status(home, group.name);
  status.state = failure ? RunState::kAbended : RunState::kStopped;
  status.problem.clear();
  if (failure) {
    status.problem =
        fmt::format("RG-{} {}", static_cast<int>(failure->code()), stored_message(failure->code(), failure->what()));
  }
  status.needs_operator = failure && exit_status(*failure) == kExitUsage;
  for_display([&] { write_status(home, group.name, status); });
  if (!failure) return;
  supervisor::say_status("abended: " + status.problem);
  // A restart loop ages the report that has the first cause away.
  const bool in_loop = restarted_after_abend && wall_clock() - status.started < kShortestGoodRun;
  const Path report = home.report_file(group.name);
  if (in_loop) return;
  for_display([&] {
    home.files().replace(Path{report}.replace_extension(".abend"), home.files().read_whole(report, kGiB).value_or(""));
  });
}

void report_settings(const Settings& settings) {
  for (const std::string& statement : settings.echo) write_to_report_in_clear("parameter: " + statement);
  for (const std::string& name : settings.shown_variables) {
    const char* value = to_upper(name).find("PASS") == std::string::npos || name == "PGPASSFILE"
                            ? std::getenv(name.c_str())
                            : "********";
    write_to_report_in_clear(
        params::without_passwords(fmt::format("environment: {} = {}", name, value == nullptr ? "(not set)" : value)));
  }
  for (const std::string& warning : settings.warnings) log_warning(Code::kParameterWarning, warning);
}

void start_and_work(const Home& home, const Group& group, bool once, const Signal& stop, EventLoop& events,
                    const Work& work) {
  read_site_settings(home);  // Its mistake, if it has one, belongs in the report.
  const ReadySettings settings{home, group};
  report_settings(settings);
  if (settings.check_only) {
    return log_info(Code::kStopped, "the parameters are valid; remove CHECKPARAMS from the file to run the group");
  }
  events.accept_requests(listen_for_requests(home, group.name));
  Daemon daemon{home, settings, once, stop, events.requests()};
  const auto close_statistics = [&] {
    if (group.kind == GroupKind::kManager) return;
    daemon.reporter().save();
    daemon.reporter().report_statistics();
  };
  try {
    const StandIn stand_in{daemon, events.requests()};
    work(daemon);
  } catch (const StopRequested&) {
    log_info(Code::kStopped, "stopping without waiting any longer; the next start goes on from the checkpoint");
  } catch (const std::exception&) {
    close_statistics();
    throw;
  }
  close_statistics();
}

void begin_report(const Home& home, const Group& group, const std::optional<LockHolder>& taken_from) {
  open_report(home, group);
  log_info(Code::kStarted, fmt::format("{} is starting: Redogate {}, process {}, home {}", to_string(group),
                                       product_version(), ::getpid(), home.root().string()));
  if (taken_from) log_warning(Code::kSpare, "this spare takes over from " + to_string(*taken_from));
}

// A spare that has lost a lock begins again as a spare, with nothing of its past in memory or open.
std::function<void()> way_to_start_over(std::span<const char* const> arguments, const Signal& stop) {
  return [arguments, &stop, program = std::filesystem::read_symlink("/proc/self/exe")] {
    if (stop.raised()) return;
    std::vector<const char*> words{arguments.begin(), arguments.end()};
    words.push_back(nullptr);
    ::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    ::execv(program.c_str(), const_cast<char* const*>(words.data()));
  };
}

// What would fail the takeover is to show now.
void prepare_spare(const Home& home, const Group& group, SpareCheck check_spare) {
  open_event_log(home, to_string(group));
  read_site_settings(home);
  const ReadySettings settings{home, group};
  check_home_for_spare(home, settings);
  if (check_spare != nullptr) check_spare(home, settings);
}

int run_group(const Home& home, const Group& group, const DaemonOptions& options,
              std::span<const char* const> arguments, const Work& work, SpareCheck check_spare) {
  become_owner_if_root(home);
  Signal stop;
  std::optional<Tenure> tenure;  // Its mail may wait for the control socket, so that has to close first.
  EventLoop events{stop};
  configure_log(home);
  if (group.kind != GroupKind::kManager && !home.files().exists(home.checkpoint_file(group)) &&
      !home.find_load(group.name)) {
    // A mistake in the file comes first, and CHECKPARAMS needs no group.
    if (home.files().exists(home.parameter_file(group.name)) && home.read_settings(group.name, group.kind).check_only) {
      log_info(Code::kStopped, "the parameters are valid");
      return 0;
    }
    throw Error{
        Code::kUnknownGroup,
        fmt::format("{} does not exist: there is no {}", to_string(group), home.checkpoint_file(group).string()),
        fmt::format("Run ADD {} in rgsci, or name the right home with --home.", to_string(group))};
  }
  std::optional<LockHolder> taken_from;
  if (options.spare) {
    prepare_spare(home, group, check_spare);
    const auto start_over = way_to_start_over(arguments, stop);
    auto takeover = wait_as_spare(home, group, stop, start_over);
    if (!takeover) return 0;
    taken_from = takeover->from;
    supervisor::say_status("running");
    tenure.emplace(home, group, std::move(takeover->lock), start_over);
  } else {
    tenure.emplace(home, group, GroupLock{home, group}, nullptr);
    if (!options.once) let_run(home, group);
  }
  const Home& fenced = tenure->home();
  const bool restarted_after_abend = read_status(home, group.name).state == RunState::kAbended;
  publish_start(fenced, group);
  std::optional<Error> failure;
  try {
    begin_report(home, group, taken_from);  // Not fenced, since the loss of the lock is to be logged.
    start_and_work(fenced, group, options.once, stop, events, work);
    // It has ended as its parameters say, so a spare would only do the same.
    if (!options.once && !stop.raised() && !list_spares(home, group).empty()) keep_down(fenced, group);
    log_info(Code::kStopped, fmt::format("{} stopped normally", to_string(group)));
  } catch (const std::exception&) {
    tenure->confirm();
    failure = log_failure();
  }
  fenced.files().remove(home.socket_file(group.name));
  publish_end(fenced, group, failure, restarted_after_abend);
  return failure ? exit_status(*failure) : 0;
}

}  // namespace

int run_daemon(GroupKind kind, std::span<const char* const> arguments, const Work& work,
               params::DatabaseCheck check_database, SpareCheck check_spare) {
  std::signal(SIGPIPE, SIG_IGN);  // Whoever reads standard error may go away.
  std::signal(SIGXFSZ, SIG_IGN);  // A failed write is reported with its file.
  ::umask(::umask(0) | S_IRWXO);  // Also for the files that libraries create.
  try {
    const auto options = parse_daemon_options(kind, arguments);
    if (!options) return 0;
    return run_group(Home::locate(options->home, check_database), {kind, options->group}, *options, arguments, work,
                     check_spare);
  } catch (const std::exception&) {
    return exit_status(log_failure());
  }
}

}  // namespace redogate
