#include "common/daemon/outage.h"

#include <fmt/core.h>

#include "common/base/activity.h"
#include "common/daemon/log.h"

namespace redogate {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstPause = 20ms;
constexpr Duration kLongestPause = 1s;
constexpr Duration kWarningInterval = 1min;
constexpr Duration kLongestOutageOfOneRun = 30s;

}  // namespace

void Outage::wait(const Error& problem, int wake_fd) {
  const ActivityScope scope{Activity::kWaitOutProblem, problem.what()};
  const Instant now = steady_clock();
  if (!began_) {
    began_ = next_warning_ = now;
    pause_ = kFirstPause;
  }
  if (daemon_.once() && now - *began_ > kLongestOutageOfOneRun) throw Error{problem};
  const bool is_due = now >= next_warning_;
  if (is_due) {
    next_warning_ = now + kWarningInterval;
    log_warning(problem.code(), fmt::format("retrying with back-off: {}", problem.what()));
  }
  if (is_due || reported_ != problem.what()) daemon_.report_problem(reported_ = problem.what());
  wait_until_readable({daemon_.stop().fd(), wake_fd}, std::exchange(pause_, std::min(pause_ * 3 / 2, kLongestPause)));
  if (daemon_.stop().raised()) throw StopRequested{};
}

void Outage::end() {
  if (!began_) return;
  const auto length = std::chrono::duration_cast<Duration>(steady_clock() - *std::exchange(began_, std::nullopt));
  log_info(Code::kOutageOver, fmt::format("going on after a wait of {}", format_duration(length)));
  daemon_.report_problem("");
}

}  // namespace redogate
