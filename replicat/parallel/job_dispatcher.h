// Plans groups of transactions as jobs for the pool, and takes them back when they have committed or failed.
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
