// Speaks for a work loop that is held up in the middle of a step: it answers requests, and tells INFO and the report.
#pragma once

#include <thread>

#include "common/base/hold_up.h"
#include "common/daemon/daemon.h"

namespace redogate {

class StandIn {
 public:
  StandIn(Daemon& daemon, RequestQueue& requests);
  StandIn(const StandIn&) = delete;
  ~StandIn();

 private:
  void work();
  void make_known(const std::optional<HoldUp::Report>& hold_up);
  void answer(const RequestQueue::Waiting& waiting, const std::optional<HoldUp::Report>& hold_up);

  Daemon& daemon_;
  RequestQueue& requests_;
  Signal ending_;
  std::optional<Instant> warned_of_;  // When that hold-up began.
  Instant next_warning_{};
  std::thread thread_;
};

}  // namespace redogate
