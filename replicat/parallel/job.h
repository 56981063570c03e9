// A group of source transactions on its way through one of several connections.
#pragma once

#include <set>

#include "replicat/apply/planner.h"

namespace redogate::replicat {

using JobNumber = std::uint64_t;  // In the source's order.

struct Job {
  JobNumber number = 0;
  Csn after;  // The last transaction of the job before.
  Batch batch;
  std::string origins;

  Plan early;  // The changes that no earlier job can matter to.
  Plan late;   // The rest, which wait for the commits of `needs`.
  std::set<JobNumber> needs;
  // Only its commit waits for these: they change tables that foreign keys link to its own.
  std::set<JobNumber> follows;

  const Batch::Source& last() const { return batch.source(batch.whole_transactions() - 1); }
};

}  // namespace redogate::replicat
