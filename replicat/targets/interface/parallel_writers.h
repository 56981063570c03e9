// The capability of a target that takes several connections at once. parallel/job_dispatcher.h says how they are used.
#pragma once

#include "common/base/waiting.h"
#include "replicat/targets/interface/row_store.h"

namespace redogate::replicat {

// A further connection, for one applier. Its transaction begins by itself, and touches the checkpoint only to commit.
class Channel : public StepTaker {
 public:
  // The first moves the checkpoint, and the second records the range, each in the same transaction as the rows. False
  // if the target would not commit. The caller then rolls back.
  virtual bool commit(Csn from, const Transaction& last, Bytes origins) = 0;
  virtual bool commit_ahead(AppliedAhead range, Bytes origins) = 0;
  virtual void roll_back() = 0;
  virtual bool holds_up_others() = 0;  // Another session waits for one of its locks.
  virtual void close() = 0;            // Frees its locks at once.
};

// What a target says of itself.
struct Capacity {
  bool is_on_this_machine = false;
  std::size_t workers = 0;            // That it is set up to keep busy, which usually follows its cores.
  std::size_t spare_connections = 0;  // That writers could still get.
};

class ParallelWriters {
 public:
  virtual ~ParallelWriters() = default;

  // Waits for the commits that an earlier run has under way, and makes any later one of that run fail. Returns what
  // earlier runs have committed ahead of the checkpoint.
  virtual std::vector<AppliedAhead> take_over(Csn checkpoint) = 0;
  virtual void forget_applied_ahead() = 0;  // In a transaction.
  virtual Capacity capacity() = 0;
  virtual std::unique_ptr<Channel> open_channel(const Signal& stop) = 0;
};

}  // namespace redogate::replicat
