// Waiting out a problem that goes away by itself, or when the operator mends it: a server that is down, a full disk.
#pragma once

#include "common/daemon/daemon.h"

namespace redogate {

class Outage {
 public:
  explicit Outage(Daemon& daemon) : daemon_{daemon} {}

  // Waits before another try, a little longer each time, and says so now and then. A readable `wake_fd` cuts it
  // short. Throws StopRequested; and under --once, when the outage has lasted too long, `problem`.
  void wait(const Error& problem, int wake_fd = -1);
  void end();
  bool in_progress() const { return began_.has_value(); }

 private:
  Daemon& daemon_;
  std::optional<Instant> began_;
  Instant next_warning_;
  Duration pause_{};
  std::string reported_;
};

}  // namespace redogate
