// Plans groups of transactions as jobs for the pool, and takes them back when they have committed or failed.
#pragma once

#include "replicat/apply/serial_applier.h"
#include "replicat/parallel/applier_pool.h"
#include "replicat/parallel/dependencies.h"

namespace redogate::replicat {

// All may throw what the serial applier does.
class Dispatcher {
 public:
  Dispatcher(const ReplicatSettings& settings, Target& target, SerialApplier& serial, const Signal* stop);

  // Takes the batch's whole transactions, once there is room for them.
  void take(Batch& batch);
  void collect();  // Does not wait.
  void drain();    // Afterwards the checkpoint is at the last transaction taken.
  bool has_crew() const { return pool_.size() > 0; }
  bool is_idle() const { return entries_.empty(); }
  int fd() const { return pool_.fd(); }  // Readable when there is something to collect.

 private:
  struct Entry {
    std::unique_ptr<Job> job;  // Until it has committed.
    Batch::Source last;
    std::optional<ApplierPool::Outcome> outcome{};
  };

  void wait_for_crew();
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
