// The transactions that REPERROR's TRANSDISCARD has parked. Each is a trail of its own in direrr/GROUP, with a file
// that gives the reason and is written last. One counts only once the replicat's checkpoint has passed it.
#pragma once

#include "common/daemon/home.h"
#include "common/trail/writer.h"

namespace redogate::replicat {

struct Parked {
  Transaction transaction;
  std::uint64_t changes = 0;
  std::string sqlstate;
  std::string reason;
};

class ErrorQueue {
 public:
  ErrorQueue(const Home& home, const std::string& group) : files_{home.files()}, folder_{home.error_queue(group)} {}

  std::vector<Parked> list() const;  // In commit order.
  std::size_t size() const;
  Path trail_of(Csn transaction) const;
  void remove(Csn transaction) const;
  void remove_after(Csn checkpoint) const;  // They are about to be applied again.

  // The writer has begun the transaction. It is parked once finish() has returned.
  std::unique_ptr<trail::Writer> begin(const Transaction& transaction, trail::Identity identity) const;
  void finish(trail::Writer& writer, const Parked& parked) const;

 private:
  Path reason_file(Csn transaction) const { return trail_of(transaction) += "reason"; }

  FileSystem& files_;
  Path folder_;
};

std::string describe_error_queue(const std::string& group, std::uint64_t size);  // For a status.

}  // namespace redogate::replicat
