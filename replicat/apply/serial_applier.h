// Applies batches on the replicat's own connection, on the fast path or else row by row.
#pragma once

#include <functional>

#include "replicat/apply/error_policy.h"
#include "replicat/apply/object_applier.h"
#include "replicat/apply/origin_guard.h"
#include "replicat/apply/planner.h"
#include "replicat/checkpoint/checkpoint_file.h"

namespace redogate::replicat {

// A change that cannot be applied throws an Error, once the transactions before its own are committed.
class SerialApplier {
 public:
  SerialApplier(const Router& router, Target& target, ObjectApplier& objects, Feeders& feeders, OriginGuard& origins,
                DiscardFile& discards, const Path& trail, Csn checkpoint, const Signal* stop);

  void apply(const Batch& batch);  // Its whole transactions: as one, unless that exhausts the target.
  // Once the target has been exhausted, groups are small for a while, and nothing should run beside them.
  bool spares_target() const { return most_at_once_ < kNoLimit; }
  void spare_target() { most_at_once_ = kNoLimit / 2; }

  // For a transaction that comes a batch at a time.
  void stream(const Batch& batch);
  void finish(const Batch::Source& last);
  void roll_back();
  bool is_streaming() const { return streaming_; }
  void set_counts_aside() { tally_.set_aside(); }  // Before routes are forgotten.

  // For what others have applied.
  std::string origins_of(const Batch& batch);
  void move_checkpoint(const Batch::Source& last);
  void note_applied(const Batch::Source& last);

  const Applied& applied() const { return applied_; }
  std::uint64_t fallbacks() const { return fallbacks_; }  // Batches that the fast path gave up on.

 private:
  static constexpr std::size_t kNoLimit = 1 << 20;  // Of transactions in a group.

  bool fits_fast_path(const Batch& batch, std::size_t first, std::size_t end);
  void apply(const Batch& batch, std::size_t first, std::size_t end);
  void apply_group(const Batch& batch, std::size_t first, std::size_t end);  // Of transactions.
  void apply_items(const Batch& batch, std::size_t first, std::size_t end, const std::function<void()>& undo);
  bool try_fast_path(const Batch& batch, std::size_t first, std::size_t end);
  void apply_row_by_row(const Batch& batch, std::size_t first, std::size_t end);
  void commit(const Batch::Source& last);
  void record_abend(const ChangeFailure& failure);

  bool batches_;
  Target& target_;
  ObjectApplier& objects_;
  OriginGuard& origins_;
  DiscardFile& discards_;
  Planner planner_;
  Items items_;
  Plan plan_;
  RowApplier rows_;
  Tally tally_;
  ErrorPolicy errors_;
  Applied applied_;
  bool streaming_ = false;  // The target has a transaction open, with the earlier batches of the one in hand.
  std::uint64_t fallbacks_ = 0;
  std::size_t most_at_once_ = kNoLimit;
  std::uint64_t groups_that_fit_ = 0;  // Since the last that did not.
  bool has_told_of_split_ = false;
};

void count_as_committed(const Batch& batch);

}  // namespace redogate::replicat
