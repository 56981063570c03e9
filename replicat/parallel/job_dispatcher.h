// Parallel apply: several connections apply groups of source transactions at once, and the target ends up as if one
// had.
//
// How. The dispatcher makes each group a Job, numbered in the source's order. Dependencies splits the job's changes
// into the early ones, which no open job competes with, and the late ones. An applier of the pool sends the early
// changes, waits until the jobs that the late ones need have committed, sends those, and commits. The oldest open job
// moves the checkpoint in its own transaction. Any other job commits "ahead": its transaction records its range of CSNs
// in a table beside the checkpoint instead. With COMMIT_SERIALIZATION FULL, the default, a job waits until it is the
// oldest, so none is ahead.
//
// Why the result is right. Two changes that touch the same row or unique value are applied in the source's order, since
// the later one waits for the earlier one's commit. Other changes commute. Appliers use only the fast path, which
// checks every row count, so a dependency that was missed shows as a refusal or a miscount. That job is rolled back and
// handed back, and the dispatcher applies it on the replicat's own connection once all before it have committed, where
// row-by-row apply has the last word. DDL, truncates and tables with triggers never become jobs: Applier drains the
// pool first.
//
// Crashes. At any moment the target has exactly the transactions up to the checkpoint and those in the recorded ranges,
// because rows and their record commit together.
// - Before a job's commit: the target rolls it back, and the next run reads it from the trail again.
// - After a commit ahead, before the checkpoint has passed it: the next run gets the ranges from take_over(), and
//   Applier skips the transactions in them. A range is deleted only once the checkpoint is at or beyond its end.
// - While a killed run's commit is still on its way: take_over() waits for it before it reads the ranges, and makes any
//   later commit of that run fail.
// - If the target itself crashes, it loses only its latest commits, each with its record. A job that it keeps has not
//   lost one that it needed, since that one committed earlier.
#pragma once

#include "replicat/apply/dispatcher.h"
#include "replicat/parallel/applier_pool.h"
#include "replicat/parallel/dependencies.h"

namespace redogate::replicat {

// A MakeDispatcher. Null if the target takes one writer, or the parameters ask for no other.
std::unique_ptr<Dispatcher> make_job_dispatcher(const ReplicatSettings& settings, Target& target, SerialApplier& serial,
                                                const Signal* stop);

class JobDispatcher final : public Dispatcher {
 public:
  JobDispatcher(const ReplicatSettings& settings, Target& target, ParallelWriters& writers, SerialApplier& serial,
                const Signal* stop);

  void take(Batch& batch) override;
  void collect() override;
  void drain() override;
  bool is_idle() const override { return entries_.empty(); }
  int fd() const override { return pool_.fd(); }
  bool has_appliers() const { return pool_.size() > 0; }

 private:
  struct Entry {
    std::unique_ptr<Job> job;  // Until it has committed.
    Batch::Source last;
    std::optional<ApplierPool::Outcome> outcome{};
  };

  void wait_for_appliers();
  void recycle(Entry& entry);
  void catch_checkpoint_up();

  SerialApplier& serial_;
  const Signal* stop_;
  Dependencies dependencies_;
  Planner planner_;
  Items early_;
  Items late_;
  JobNumber latest_ = 0;
  std::map<JobNumber, Entry> entries_;
  std::set<JobNumber> pending_;          // Those that are not known to have committed.
  std::optional<Batch::Source> passed_;  // All up to this one have committed, but the checkpoint is before it.
  std::vector<std::unique_ptr<Job>> spare_;
  ApplierPool pool_;  // Last, so that it ends before the jobs do.
};

}  // namespace redogate::replicat
