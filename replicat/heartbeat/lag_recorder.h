// Has a running replicat fill the heartbeat tables, if its target has them. Its failures are warnings.
#pragma once

#include "replicat/heartbeat/lag_history.h"

namespace redogate::replicat {

class LagRecorder {
 public:
  void note(Duration lag);  // Each time that the lag is reported.
  // Between two transactions of the target. Only a lost connection is thrown.
  void tend(Target& target, const std::string& source_database, const std::optional<Heartbeat>& heartbeat);

 private:
  void record(Target& target, const LagHistory::Entry& entry);

  Duration lag_{};
  Duration highest_lag_{};
  std::optional<Instant> noted_at_;
  std::optional<LagHistory::Options> options_;
  Instant next_look_{};
  std::optional<Instant> recorded_at_;
  std::optional<Instant> purged_at_;
  std::string failure_;
};

}  // namespace redogate::replicat
