// What the extract and the replicat have in common as processes.
#pragma once

#include <functional>
#include <mutex>
#include <span>

#include "common/base/error.h"
#include "common/base/waiting.h"
#include "common/daemon/home.h"
#include "common/daemon/requests.h"
#include "common/daemon/statistics.h"
#include "common/daemon/status.h"

namespace redogate {

// A group at work: its settings, its request to stop, and what it tells rgsci.
class Daemon {
 public:
  Daemon(Home home, Settings settings, bool once, const Signal& stop, RequestQueue& requests);

  const Home& home() const { return home_; }
  const Settings& settings() const { return settings_; }
  Group group() const { return {settings_.kind, settings_.group}; }
  bool once() const { return once_; }
  const Signal& stop() const { return stop_; }
  RequestQueue& requests() const { return requests_; }


  // For the work loop only.
  Statistics& statistics() { return statistics_; }
  // `position` is where the group reads, and `lag` how far behind the source that is.
  void report_progress(std::string position, Duration lag);
  void save_statistics();
  void report_statistics();  // What this run has counted.

  // Any thread may call these.
  void report_running();
  void report_problem(std::string problem);  // What the group is waiting for; empty once that is over.

 private:
  void publish();

  Home home_;
  Settings settings_;
  bool once_;
  const Signal& stop_;
  RequestQueue& requests_;
  Statistics statistics_;
  std::map<Statistics::Pair, Counts> counts_at_start_;
  Counts saved_sum_;
  std::mutex mutex_;
  Status status_;
};

// The whole of a daemon's main(): options, lock, report, signals, `work`, and the exit status.
int run_daemon(GroupKind kind, std::span<const char* const> arguments, const std::function<void(Daemon&)>& work);

}  // namespace redogate
