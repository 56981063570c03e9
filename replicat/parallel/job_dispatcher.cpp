#include "replicat/parallel/job_dispatcher.h"

#include "common/daemon/supervisor.h"
#include "replicat/parallel/pool_size.h"

namespace redogate::replicat {
namespace {

using namespace std::chrono_literals;
using Outcome = ApplierPool::Outcome;

constexpr std::size_t kMostJobsAhead = 1000;
constexpr Duration kGraceAfterStop = 3s;

std::size_t pool_size(const ReplicatSettings& settings, ParallelWriters& writers) {
  if (!settings.may_add_appliers) return settings.appliers;
  return choose_pool_size(Machine::this_one(), writers.capacity(), settings.batch_bytes);
}

}  // namespace

std::unique_ptr<Dispatcher> make_job_dispatcher(const ReplicatSettings& settings, Target& target, SerialApplier& serial,
                                                const Signal* stop) {
  ParallelWriters* const writers = target.parallel_writers();
  // With set statements even one applier pays, since the next batch is planned while it waits for the server.
  const std::size_t fewest = settings.batch_sql ? 1 : 2;
  if (writers == nullptr || settings.appliers < fewest) return nullptr;
  auto dispatcher = std::make_unique<JobDispatcher>(settings, target, *writers, serial, stop);
  if (!dispatcher->has_appliers()) return nullptr;
  return dispatcher;
}

JobDispatcher::JobDispatcher(const ReplicatSettings& settings, Target& target, ParallelWriters& writers,
                             SerialApplier& serial, const Signal* stop)
    : serial_{serial},
      stop_{stop},
      planner_{settings.batch_sql},
      pool_{target, writers, pool_size(settings, writers), settings.target.commits_in_source_order} {}

void JobDispatcher::take(Batch& batch) {
  // One more than can run, so that an applier finds its next job ready.
  collect();
  while (pending_.size() > pool_.size() || entries_.size() >= kMostJobsAhead) {
    wait_for_appliers();
    collect();
  }
  if (spare_.empty()) spare_.push_back(std::make_unique<Job>());
  std::unique_ptr<Job> job = std::move(spare_.back());
  spare_.pop_back();
  if (is_idle()) pool_.note_checkpoint(serial_.applied().csn);
  job->number = ++latest_;
  job->after = is_idle() ? serial_.applied().csn : entries_.rbegin()->second.last.transaction.csn;
  batch.move_whole_transactions_to(job->batch);
  dependencies_.add(*job, pending_, early_, late_);
  if (!planner_.plan(job->batch, early_, job->early) || !planner_.plan(job->batch, late_, job->late)) {
    drain();
    return serial_.apply(job->batch);
  }
  job->origins = serial_.origins_of(job->batch);
  const Batch::Source last = job->last();
  pending_.insert(latest_);
  pool_.start(*entries_.emplace(latest_, Entry{std::move(job), last}).first->second.job);
}

void JobDispatcher::collect() {
  for (const auto& [number, outcome] : pool_.take_outcomes()) {
    Entry& entry = entries_.at(number);
    entry.outcome = outcome;
    supervisor::feed_watchdog();
    if (outcome == Outcome::kHandedBack) {
      dependencies_.note_refusal();
      continue;
    }
    count_as_committed(entry.job->batch);
    recycle(entry);
  }
  for (auto oldest = entries_.begin(); oldest != entries_.end() && oldest->second.outcome;
       oldest = entries_.erase(oldest)) {
    Entry& entry = oldest->second;
    if (entry.outcome == Outcome::kCommittedAhead) {
      passed_ = entry.last;
    } else if (entry.outcome == Outcome::kCommitted) {
      passed_.reset();
      serial_.note_applied(entry.last);
    } else {
      catch_checkpoint_up();
      serial_.apply(entry.job->batch);
      pool_.note_checkpoint(serial_.applied().csn, oldest->first);
      recycle(entry);
    }
  }
  if (is_idle()) catch_checkpoint_up();
}

void JobDispatcher::drain() {
  collect();
  while (!is_idle()) {
    wait_for_appliers();
    collect();
  }
}

void JobDispatcher::wait_for_appliers() {
  const ActivityScope scope{Activity::kWaitForAppliers};
  const bool stopping = stop_ != nullptr && stop_->raised();
  const int stop_fd = stop_ == nullptr || stopping ? -1 : stop_->fd();
  if (!wait_until_readable({pool_.fd(), stop_fd}, kGraceAfterStop) && stopping) throw StopRequested{};
}

void JobDispatcher::recycle(Entry& entry) {
  pending_.erase(entry.job->number);
  entry.job->needs.clear();
  entry.job->follows.clear();
  spare_.push_back(std::move(entry.job));
}

void JobDispatcher::catch_checkpoint_up() {
  if (!passed_) return;
  const Batch::Source last = *passed_;
  passed_.reset();
  serial_.move_checkpoint(last);
}

}  // namespace redogate::replicat
