#include "replicat/parallel/applier_pool.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/daemon/log.h"

namespace redogate::replicat {
namespace {

constexpr Duration kTimeBetweenLooksAtLocks = std::chrono::milliseconds{500};

}  // namespace

ApplierPool::ApplierPool(Target& target, ParallelWriters& writers, std::size_t size, bool in_source_order)
    : in_source_order_{in_source_order} {
  try {
    while (channels_.size() < size) channels_.push_back(writers.open_channel(ending_));
  } catch (const Error& error) {
    if (error.code() != Code::kConnectionLost) throw;
    target.check_connection();
    log_warning(error.code(), fmt::format("going on with {} of the {} connections of APPLY_PARALLELISM: {}",
                                          channels_.size(), size, error.cause()));
  }
  try {
    for (const auto& channel : channels_) threads_.emplace_back([this, &channel] { work(*channel); });
  } catch (const std::exception&) {
    end();
    throw;
  }
}

ApplierPool::~ApplierPool() { end(); }

void ApplierPool::end() {
  {
    const Lock lock{mutex_};
    ending_.raise();
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ApplierPool::start(const Job& job) {
  const Lock lock{mutex_};
  open_.insert(job.number);
  waiting_.push_back(&job);
  changed_.notify_all();
}

std::vector<std::pair<JobNumber, ApplierPool::Outcome>> ApplierPool::take_outcomes() {
  if (!news_.raised()) return {};
  const Lock lock{mutex_};
  if (failure_) std::rethrow_exception(failure_);
  news_.lower();
  return std::exchange(outcomes_, {});
}

void ApplierPool::note_checkpoint(Csn checkpoint, JobNumber with_job) {
  const Lock lock{mutex_};
  checkpoint_ = checkpoint;
  if (open_.erase(with_job) > 0) changed_.notify_all();
}

void ApplierPool::work(Channel& channel) {
  try {
    for (Lock lock{mutex_};;) {
      changed_.wait(lock, [&] { return ending_.raised() || !waiting_.empty(); });
      if (ending_.raised()) return;
      const Job& job = *waiting_.front();
      waiting_.pop_front();
      lock.unlock();
      const Outcome outcome = run(job, channel);
      if (outcome == Outcome::kHandedBack) channel.roll_back();
      lock.lock();
      if (outcome == Outcome::kCommitted) checkpoint_ = job.last().transaction.csn;
      if (outcome != Outcome::kHandedBack) open_.erase(job.number);
      outcomes_.emplace_back(job.number, outcome);
      news_.raise();
      changed_.notify_all();
    }
  } catch (...) {
    channel.close();  // Its locks may be what the others wait for.
    const Lock lock{mutex_};
    if (!failure_) failure_ = std::current_exception();
    news_.raise();
  }
}

ApplierPool::Outcome ApplierPool::run(const Job& job, Channel& channel) {
  const bool applied = send_steps(channel, job.early.steps) &&
                       wait_for_others(Activity::kWaitForRows, channel, [&] { return have_committed(job.needs); }) &&
                       send_steps(channel, job.late.steps) &&
                       wait_for_others(Activity::kWaitForCommitOrder, channel, [&] {
                         return in_source_order_ ? *open_.begin() == job.number : have_committed(job.follows);
                       });
  return applied ? commit(job, channel) : Outcome::kHandedBack;
}

// Only the oldest open job moves the checkpoint.
ApplierPool::Outcome ApplierPool::commit(const Job& job, Channel& channel) {
  Lock lock{mutex_};
  const bool ahead = *open_.begin() != job.number;
  const Csn checkpoint = checkpoint_;
  lock.unlock();
  const ActivityScope scope{Activity::kCommit};
  if (!ahead)
    return channel.commit(checkpoint, job.last().transaction, job.origins) ? Outcome::kCommitted : Outcome::kHandedBack;
  const AppliedAhead range{job.after, job.last().transaction.csn};
  return channel.commit_ahead(range, job.origins) ? Outcome::kCommittedAhead : Outcome::kHandedBack;
}

// False if the job has to give way.
template <typename Condition>
bool ApplierPool::wait_for_others(Activity activity, Channel& channel, Condition condition) {
  Lock lock{mutex_};
  if (condition()) return true;
  const ActivityScope scope{activity};
  while (!changed_.wait_for(lock, kTimeBetweenLooksAtLocks, [&] { return ending_.raised() || condition(); })) {
    lock.unlock();
    if (channel.holds_up_others()) return false;
    lock.lock();
  }
  if (ending_.raised()) throw StopRequested{};
  return true;
}

bool ApplierPool::have_committed(const std::set<JobNumber>& jobs) const {
  return std::ranges::none_of(jobs, [&](JobNumber job) { return open_.contains(job); });
}

}  // namespace redogate::replicat
