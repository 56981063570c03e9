// What the extract, the replicat and the manager have in common as processes.
#pragma once

#include <functional>
#include <mutex>
#include <span>
#include <thread>

#include <atomic>
#include "common/daemon/reporter.h"
#include "common/daemon/requests.h"
#include "common/daemon/status.h"
#include "common/params/scanner.h"

namespace redogate {

// A group at work: its settings, its request to stop, and what it tells rgsci.
class Daemon {
 public:
  Daemon(const Home& home, const Settings& settings, bool once, const Signal& stop, RequestQueue& requests);

  const Home& home() const { return home_; }
  const Settings& settings() const { return settings_; }
  Group group() const { return {settings_.kind, settings_.group}; }
  bool once() const { return once_; }
  const Signal& stop() const { return stop_; }
  int requests_fd() const { return requests_.fd(); }

  // For the work loop only.
  Reporter& reporter() { return reporter_; }
  bool progress_is_due() const { return steady_clock() >= next_progress_; }
  void report_progress(GroupProgress progress);
  std::optional<Heartbeat> last_heartbeat();  // As reported, also by an earlier run.
  // Serves the requests that all daemons take, and hands each other to `serve`, which throws if it is unknown.
  using Server = std::function<void(params::Scanner&, const Request&)>;
  void serve_requests(const Server& serve);
  static Error unknown_request(params::Scanner& in, std::vector<std::string_view> own);

  // Any thread may call these.
  void refuse_requests(const Error& reason);  // While the work loop is stuck in the middle of a step.
  void report_running();
  void report_problem(std::string problem);  // What the group is waiting for; empty once that is over.

  // For the StandIn.
  void report_hold_up(const std::string& hold_up);  // It is shown beside the problem.
  bool has_problem();
  Instant::duration time_in_step() const { return steady_clock() - last_served_.load(); }
  std::string status_text();
  Answer describe_status();
  Answer not_at_log_end() const;

 private:
  std::optional<Answer> answer_common(params::Scanner& in);
  void publish();

  const Home& home_;
  const Settings& settings_;
  bool once_;
  const Signal& stop_;
  RequestQueue& requests_;
  Reporter reporter_;
  Instant next_progress_{};
  std::thread::id work_thread_ = std::this_thread::get_id();
  std::mutex mutex_;
  Status status_;
  std::string hold_up_;
  std::atomic<Instant> last_served_ = steady_clock();
};

using SpareCheck = void (*)(const Home&, const Settings&);  // Throws if the group can have no spare.

// The whole of a daemon's main(): options, lock, report, signals, `work`, and the exit status.
int run_daemon(GroupKind kind, std::span<const char* const> arguments, const std::function<void(Daemon&)>& work,
               params::DatabaseCheck check_database = nullptr, SpareCheck check_spare = nullptr);

}  // namespace redogate
