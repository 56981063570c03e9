#include "common/daemon/daemon.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "common/daemon/command_line.h"
#include "common/daemon/control_socket.h"
#include "common/daemon/event_loop.h"
#include "common/daemon/group_lock.h"
#include "common/daemon/log.h"

namespace redogate {
namespace {

// Failing to write what is only for display must not stop the work, or hide the cause of an abend.
void for_display(const std::function<void()>& write) {
  try {
    write();
  } catch (const Error& error) {
    if (error.code() != Code::kDiskFull) log_warning(error.code(), error.what());
  }
}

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
  const Code code = error.code();
  const bool usage = code == Code::kUsage || code == Code::kParameter || code == Code::kSiteSettings;
  return usage ? kExitUsage : kExitFailure;
}

void start_and_work(const Home& home, const Group& group, bool once, const Signal& stop, EventLoop& events,
                    const std::function<void(Daemon&)>& work) {
  open_report(home, group);
  set_log_level(read_site_settings(home).log_level);
  log_info(Code::kStarted, fmt::format("{} is starting: Redogate {}, process {}, home {}", to_string(group),
                                       product_version(), ::getpid(), home.root().string()));
  Settings settings = home.read_settings(group.name, group.kind);
  for (const std::string& statement : settings.echo) write_to_report("parameter: " + statement);
  for (const std::string& warning : settings.warnings) log_warning(Code::kParameterWarning, warning);
  if (settings.check_only) {
    return log_info(Code::kStopped, "the parameters are valid; remove CHECKPARAMS from the file to run the group");
  }
  events.accept_requests(listen_for_requests(home, group.name));
  Daemon daemon{home, std::move(settings), once, stop, events.requests()};
  const auto close_statistics = [&] {
    daemon.save_statistics();
    daemon.report_statistics();
  };
  try {
    work(daemon);
  } catch (const StopRequested&) {
    log_info(Code::kStopped, "stopping without waiting any longer; the next start goes on from the checkpoint");
  } catch (const std::exception&) {
    close_statistics();
    throw;
  }
  close_statistics();
}

int run_group(const Home& home, const Group& group, bool once, const std::function<void(Daemon&)>& work) {
  Signal stop;
  EventLoop events{stop};
  if (!home.files().exists(home.checkpoint_file(group))) {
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
  const GroupLock lock{home, group};

  std::optional<Error> failure;
  try {
    start_and_work(home, group, once, stop, events, work);
    log_info(Code::kStopped, fmt::format("{} stopped normally", to_string(group)));
  } catch (const std::exception&) {
    failure = log_failure();
  }
  home.files().remove(home.socket_file(group.name));
  Status status = read_status(home, group.name);
  status.state = failure ? RunState::kAbended : RunState::kStopped;
  status.process = ::getpid();
  status.problem = failure ? failure->what() : "";
  for_display([&] { write_status(home, group.name, status); });
  return failure ? exit_status(*failure) : 0;
}

}  // namespace

Daemon::Daemon(Home home, Settings settings, bool once, const Signal& stop, RequestQueue& requests)
    : home_{std::move(home)},
      settings_{std::move(settings)},
      once_{once},
      stop_{stop},
      requests_{requests},
      statistics_{Statistics::load(home_, settings_.group)},
      counts_at_start_{statistics_.during(Period::kTotal)},
      saved_sum_{statistics_.sum()},
      status_{read_status(home_, settings_.group)} {
  status_.state = RunState::kStarting;
  status_.process = ::getpid();
  status_.started = wall_clock();
  status_.problem.clear();
  publish();
}

void Daemon::report_running() {
  const std::lock_guard lock{mutex_};
  if (std::exchange(status_.state, RunState::kRunning) != RunState::kRunning) publish();
}

void Daemon::report_problem(std::string problem) {
  const std::lock_guard lock{mutex_};
  status_.problem = std::move(problem);
  publish();
}

void Daemon::save_statistics() {
  saved_sum_ = statistics_.sum();
  for_display([&] { statistics_.save(home_, settings_.group); });
}

void Daemon::report_statistics() {
  Counts sum;
  for (const auto& [pair, total] : statistics_.during(Period::kTotal)) {
    const Counts counts = total - counts_at_start_[pair];
    if (counts == Counts{}) continue;
    sum += counts;
    write_to_report(fmt::format("{} to {}: {}", to_string(pair.source), to_string(pair.target), summarize(counts)));
  }
  log_info(Code::kStatistics, "since the start: " + summarize(sum));
}

void Daemon::report_progress(std::string position, Duration lag) {
  statistics_.advance(wall_clock());
  if (statistics_.sum() != saved_sum_) save_statistics();
  const std::lock_guard lock{mutex_};
  status_.position = std::move(position);
  status_.lag = lag;
  status_.checkpointed = wall_clock();
  publish();
}

void Daemon::publish() {
  for_display([&] { write_status(home_, settings_.group, status_); });
}

int run_daemon(GroupKind kind, std::span<const char* const> arguments, const std::function<void(Daemon&)>& work) {
  std::signal(SIGPIPE, SIG_IGN);  // Whoever reads standard error may go away.
  std::signal(SIGXFSZ, SIG_IGN);  // A failed write is reported with its file.
  try {
    const auto options = parse_daemon_options(kind, arguments);
    return options ? run_group(Home::locate(options->home), {kind, options->group}, options->once, work) : 0;
  } catch (const std::exception&) {
    return exit_status(log_failure());
  }
}

}  // namespace redogate
