// The appliers: threads with a connection each, which run jobs on the fast path and commit them in a lawful order.
//
// A job only ever waits for earlier ones, which were begun before it. The server can still make an earlier job wait
// for a later one's lock, so a job that waits looks whether it is in anyone's way, and then rolls back. Such a job is
// handed back, like one that fails, for its owner to apply in its turn.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "common/base/activity.h"
#include "common/base/waiting.h"
#include "replicat/parallel/job.h"

namespace redogate::replicat {

class ApplierPool {
 public:
  enum class Outcome : std::uint8_t {
    kCommitted,       // With the checkpoint.
    kCommittedAhead,  // Of an earlier job.
    kHandedBack,
  };

  ApplierPool(Target& target, ParallelWriters& writers, std::size_t size, bool in_source_order);
  ApplierPool(const ApplierPool&) = delete;
  ~ApplierPool();  // What has not committed is rolled back.

  std::size_t size() const { return channels_.size(); }
  void start(const Job& job);  // It must stay as it is until its outcome has come.

  int fd() const { return news_.fd(); }                        // Readable when there are outcomes.
  std::vector<std::pair<JobNumber, Outcome>> take_outcomes();  // Throws what an applier has met.

  // The owner has moved the checkpoint, by itself or with a job that was handed back.
  void note_checkpoint(Csn checkpoint, JobNumber with_job = 0);

 private:
  using Lock = std::unique_lock<std::mutex>;

  void work(Channel& channel);
  Outcome run(const Job& job, Channel& channel);
  Outcome commit(const Job& job, Channel& channel);
  template <typename Condition>
  bool wait_for_others(Activity activity, Channel& channel, Condition condition);
  bool have_committed(const std::set<JobNumber>& jobs) const;
  void end();

  bool in_source_order_;
  Signal ending_;
  Signal news_;
  std::vector<std::unique_ptr<Channel>> channels_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<const Job*> waiting_;
  std::set<JobNumber> open_;
  Csn checkpoint_;
  std::vector<std::pair<JobNumber, Outcome>> outcomes_;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace redogate::replicat
