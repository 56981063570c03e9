// Finds the changes of a job that must wait for an earlier job that has not committed.
//
// Each change claims the hash of its row's key, before and after, and of each other unique value that it writes. A
// change whose hash an open job has claimed is late, and so is any later change of its own job that shares a hash with
// it, which keeps their order. Two values with one hash only cause a needless wait. Where the bytes do not tell what a
// change competes for (no unique key, an expression index that the source lacks), it claims its whole table. Foreign
// keys order only the commits: a job commits after the earlier ones that changed a table linked to one of its own.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>

#include "replicat/parallel/job.h"

namespace redogate::replicat {

class Dependencies {
 public:
  // Fills in the job's `needs` and `follows`, and splits its items. `pending` has the jobs that may still be open.
  void add(Job& job, const std::set<JobNumber>& pending, Items& early, Items& late);
  // A row may have taken a value whose old holder the log does not name. Where that happens once, it does so again.
  void note_refusal() { cautious_jobs_ = kJobsAfterRefusal; }

 private:
  static constexpr int kJobsAfterRefusal = 16;

  struct Claims {
    JobNumber job = 0;
    boost::unordered_flat_set<std::uint64_t> values;
  };
  struct TableUse {
    JobNumber job = 0;
    std::uint64_t key = 0;  // Two definitions of a table may find its rows by different keys.
    bool exclusive = false;
    bool late = false;
  };

  void forget_committed(const std::set<JobNumber>& pending);
  bool collect_values(const TargetTable& table, const Change& change);
  bool claim_table(const TargetTable& table, std::vector<TableUse>& uses, bool exclusive, Job& job);
  bool claim_values(bool late, Job& job);
  void follow_related(const TargetTable& table, Job& job);

  std::vector<Claims> claims_;  // In the order of the jobs. A set for each is small enough for the processor's cache.
  std::vector<Claims> spare_claims_;
  boost::unordered_flat_set<std::uint64_t> late_values_;                        // Of the job in hand.
  boost::unordered_flat_map<std::uint64_t, std::vector<TableUse>> by_storage_;  // In the order of the jobs.
  int cautious_jobs_ = 0;  // In so many more, a table with other unique indexes is claimed as a whole.
  ChangeView view_;
  std::vector<std::uint64_t> values_;  // Of the change in hand.
};

}  // namespace redogate::replicat
