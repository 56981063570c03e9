#include "admin/manager/jobs.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/daemon/log.h"

namespace redogate::admin {
namespace {

constexpr Duration kLongestWaitAfterFailure = std::chrono::seconds{5};

}  // namespace

void Jobs::add(Duty duty, std::optional<Duration> interval, std::function<void()> work) {
  if (interval) jobs_.push_back({std::move(duty), *interval, std::move(work)});
}

// One group's damaged files must not end the care of the others.
void Jobs::run_due() {
  for (Job& job : jobs_) {
    if (steady_clock() < job.next) continue;
    job.next = steady_clock() + job.interval;
    std::string failure;
    try {
      job.work();
    } catch (const Error& error) {
      failure = error.what();
      if (failure != job.failure) log_warning(error.code(), failure);
      job.next = std::min(job.next, steady_clock() + kLongestWaitAfterFailure);
    }
    const std::lock_guard lock{mutex_};
    job.failure = std::move(failure);
  }
  const std::lock_guard lock{mutex_};
  last_round_ = steady_clock();
}

std::vector<Jobs::Outcome> Jobs::outcomes() const {
  const std::lock_guard lock{mutex_};
  std::vector<Outcome> all;
  for (const Job& job : jobs_) {
    const auto same = std::ranges::find(all, job.duty.name, [](const Outcome& one) { return one.duty.name; });
    if (same == all.end()) {
      all.push_back({job.duty, job.failure});
    } else if (same->failure.empty()) {
      same->failure = job.failure;
    }
  }
  return all;
}

Duration Jobs::since_last_round() const {
  const std::lock_guard lock{mutex_};
  return std::chrono::duration_cast<Duration>(steady_clock() - last_round_);
}

}  // namespace redogate::admin
