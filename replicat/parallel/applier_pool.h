// The appliers: threads with a connection each, which run jobs on the fast path and commit each as soon as the jobs
// that it depends on have committed. job_dispatcher.h has the whole picture.
//
// A job waits only for earlier jobs, which were started before it, so jobs cannot wait for each other in a circle. The
// server can still make an earlier job wait for a later one's lock, a deadlock of which it sees only one half. So a
// waiting job asks twice a second whether it blocks another session, and rolls back if it does. It is then handed back,
// like one that fails, for the dispatcher to apply in its turn.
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

  // The dispatcher has moved the checkpoint, by itself or with a job that was handed back.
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
