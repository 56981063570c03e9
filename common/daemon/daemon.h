// What the extract and the replicat have in common as processes.
#pragma once

#include <functional>
#include <mutex>
#include <span>

#include "common/base/error.h"
#include "common/base/waiting.h"
#include "common/daemon/home.h"
#include "common/daemon/status.h"

namespace redogate {

// A group at work: its settings, its request to stop, and what it tells rgsci.
class Daemon {
 public:
  Daemon(Home home, Settings settings, bool once, const Signal& stop);

  const Home& home() const { return home_; }
  const Settings& settings() const { return settings_; }
  Group group() const { return {settings_.kind, settings_.group}; }
  bool once() const { return once_; }
  const Signal& stop() const { return stop_; }

  // Any thread may call these. The first says that the group has started, or has got over an outage.
  void report_running();
  void report_checkpoint(std::string position, Duration lag);

  // Waits before another try after `problem`, a little longer each time, and says so now and then.
  // Throws StopRequested; and under --once, when the outage has lasted too long, `problem`.
  void wait_out(const Error& problem);

 private:
  void publish();

  Home home_;
  Settings settings_;
  bool once_;
  const Signal& stop_;
  std::mutex mutex_;
  Status status_;

  std::optional<Instant> outage_began_;
  Instant next_outage_warning_;
  Duration outage_pause_{};
};

// The whole of a daemon's main(): options, lock, report, signals, `work`, and the exit status.
int run_daemon(GroupKind kind, std::span<const char* const> arguments, const std::function<void(Daemon&)>& work);

}  // namespace redogate
