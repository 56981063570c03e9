// What this process's threads spend their time on. rgsci's ADVISE compares two samples of it.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "common/base/clock.h"

namespace redogate {

enum class Activity : std::uint8_t {
  kNone,
  kWaitOutProblem,

  kWaitForLog,
  kAskSource,
  kReadLog,     // Its work is in bytes.
  kDecode,      // Log records.
  kWriteTrail,  // Bytes.
  kSyncTrail,
  kWaitForLink,

  kWaitForTrail,
  kPrepare,  // Changes: reading, mapping and planning them.
  kWaitForAppliers,
  kApplySets,  // Changes, of all three ways.
  kApplyRows,
  kApplyByScan,
  kWaitForRows,
  kWaitForCommitOrder,
  kWaitForBrokers,
  kCommit,  // Source transactions.
  kSyncTarget,
};

// While it lives, this thread's time goes to `activity` and not to the one before. It takes two looks at the clock.
class ActivityScope {
 public:
  explicit ActivityScope(Activity activity);
  ActivityScope(Activity activity, std::string subject);
  ActivityScope(const ActivityScope&) = delete;
  ~ActivityScope();

 private:
  Activity before_;
};

void count_work(Activity activity, std::uint64_t amount);

struct ActivitySample {
  struct Total {
    Duration time{};  // Of all threads together.
    std::uint64_t times_begun = 0;
    std::uint64_t work = 0;
    std::string subject{};  // The latest: a table.
  };

  const Total& operator[](Activity activity) const { return totals[static_cast<std::size_t>(activity)]; }

  std::uint64_t process = 0;
  Duration clock{};
  std::array<Total, static_cast<std::size_t>(Activity::kSyncTarget) + 1> totals{};
};

// The request that a daemon answers with a sample, even while its work is held up.
inline constexpr std::string_view kSampleRequest = "SAMPLEACTIVITY";

ActivitySample sample_activities();
ActivitySample operator-(ActivitySample later, const ActivitySample& earlier);
std::string encode(const ActivitySample& sample);
ActivitySample decode_sample(std::string_view encoded);  // Throws Malformed.

}  // namespace redogate
