#include "replicat/heartbeat/lag_recorder.h"

#include <algorithm>

#include "common/daemon/log.h"

namespace redogate::replicat {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeBetweenLooks = 5s;
constexpr Duration kEarliness = 200ms;  // Reports come about once a second, and FREQUENCY 1 is to get each.

}  // namespace

// A replicat that is stuck reports nothing, and has caught up by the time that it does.
void LagRecorder::note(Duration lag) {
  const Instant now = steady_clock();
  const auto gap = std::chrono::duration_cast<Duration>(now - noted_at_.value_or(now));
  highest_lag_ = std::max({highest_lag_, lag, gap > kLongestHeartbeatGap ? lag_ + gap : Duration{}});
  lag_ = lag;
  noted_at_ = now;
}

void LagRecorder::tend(Target& target, const std::string& source_database, const std::optional<Heartbeat>& heartbeat) {
  if (target.sql() == nullptr) return;
  try {
    record(target, {source_database, heartbeat, lag_, highest_lag_});
  } catch (const Error& error) {
    if (error.code() != Code::kLagHistory && error.code() != Code::kSqlFailed) throw;
    options_.reset();
    // DELETE HEARTBEATTABLE is no failure.
    if (failure_ != error.what() && LagHistory{target}.exists()) log_warning(Code::kLagHistory, error.what());
    failure_ = error.what();
  }
}

void LagRecorder::record(Target& target, const LagHistory::Entry& entry) {
  const LagHistory history{target};
  const Instant now = steady_clock();
  if (now >= next_look_) {
    next_look_ = now + kTimeBetweenLooks;
    options_ = history.options();
    if (!options_) highest_lag_ = {};
  }
  if (!options_) return;
  const LagHistory::Options options = *options_;
  if (!purged_at_ || now - *purged_at_ >= std::chrono::days(options.purge_frequency_days)) {
    history.purge(options);
    purged_at_ = now;
  }
  const std::chrono::seconds frequency(options.frequency_seconds);
  if (frequency == 0s || (recorded_at_ && now - *recorded_at_ + kEarliness < frequency)) return;
  history.add(entry);
  target.check_connection();
  recorded_at_ = now;
  highest_lag_ = {};
  failure_.clear();
}

}  // namespace redogate::replicat
