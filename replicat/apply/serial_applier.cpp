#include "replicat/apply/serial_applier.h"

#include <numeric>

#include "common/base/activity.h"
#include "common/daemon/supervisor.h"

namespace redogate::replicat {
namespace {

// A run is the adjoining truncates of one transaction, or all the other changes up to the next.
std::size_t end_of_run(const Batch& batch, std::size_t first, std::size_t end) {
  const bool truncates = batch.item(first).operation == Operation::kTruncate;
  if (truncates) end = std::min(end, batch.items_in_first(batch.source_of(first) + 1));
  while (first < end && (batch.item(first).operation == Operation::kTruncate) == truncates) ++first;
  return first;
}

}  // namespace

SerialApplier::SerialApplier(const Router& router, Target& target, ObjectApplier& objects, DiscardFile& discards,
                             const Path& trail, Csn checkpoint)
    : batches_{router.settings().batch_sql},
      target_{target},
      objects_{objects},
      discards_{discards},
      rows_{target, router, discards, trail},
      applied_{checkpoint} {
  discards_.forget_pending();
}

void SerialApplier::apply(const Batch& batch) {
  try {
    apply_group(batch, batch.whole_transactions());
  } catch (const ChangeFailure& failure) {
    roll_back();
    if (const std::size_t before = batch.source_of(failure.item); before > 0) apply_group(batch, before);
    record_abend(failure);
    throw;
  }
}

void SerialApplier::apply_group(const Batch& batch, std::size_t transactions) {
  const Batch::Source& last = batch.source(transactions - 1);
  target_.begin(applied_.csn, last.transaction);
  apply_items(batch, batch.items_in_first(transactions), [&] {
    target_.roll_back();
    target_.begin(applied_.csn, last.transaction);
  });
  finish(last);
  count_work(Activity::kCommit, transactions - 1);
}

void SerialApplier::stream(const Batch& batch) {
  if (!std::exchange(streaming_, true)) target_.begin(applied_.csn, batch.source(0).transaction);
  if (batches_) target_.set_savepoint();
  try {
    apply_items(batch, batch.size(), [&] { target_.roll_back_to_savepoint(); });
  } catch (const ChangeFailure& failure) {
    roll_back();
    record_abend(failure);
    throw;
  }
}

void SerialApplier::apply_items(const Batch& batch, std::size_t end, const std::function<void()>& undo) {
  if (!batches_) {
    apply_row_by_row(batch, end);
  } else if (!try_fast_path(batch, end)) {
    ++fallbacks_;
    undo();
    apply_row_by_row(batch, end);
  }
  for (std::size_t index = 0; index < end; ++index) {
    Route& route = *batch.item(index).route;
    ++route.uncommitted[batch.item(index).operation];
    if (!std::exchange(route.has_uncommitted, true)) counted_.push_back(&route);
  }
  count_work(Activity::kApplySets, end);
  discards_.write_pending();
}

bool SerialApplier::try_fast_path(const Batch& batch, std::size_t end) {
  for (std::size_t first = 0, next = 0; first < end; first = next) {
    next = end_of_run(batch, first, end);
    if (batch.item(first).operation != Operation::kTruncate) {
      items_.resize(next - first);
      std::iota(items_.begin(), items_.end(), first);
      if (!planner_.plan(batch, items_, plan_) || !send_steps(target_, plan_.steps)) return false;
      continue;
    }
    try {
      const Doing doing{Activity::kApplySets};
      rows_.truncate(batch, first, next);
    } catch (const ChangeFailure&) {
      return false;
    }
  }
  return true;
}

void SerialApplier::apply_row_by_row(const Batch& batch, std::size_t end) {
  const Doing doing{Activity::kApplyRows};
  for (std::size_t first = 0, next = 0; first < end; first = next) {
    const Operation operation = batch.item(first).operation;
    next = operation == Operation::kTruncate ? end_of_run(batch, first, end) : first + 1;
    Route& route = *batch.item(first).route;
    if (!std::exchange(route.has_uncommitted, true)) counted_.push_back(&route);
    supervisor::feed_watchdog();
    std::optional<Doing> scanning;
    if (route.table->is_searched_by_scan && operation != Operation::kInsert)
      scanning.emplace(Activity::kApplyByScan, to_string(route.table->name));
    operation == Operation::kTruncate ? rows_.truncate(batch, first, next) : rows_.apply(batch, first);
  }
}

void SerialApplier::finish(const Batch::Source& last) {
  const Doing doing{Activity::kCommit};
  objects_.set_sequences_through(last.transaction.csn);
  target_.commit();
  streaming_ = false;
  note_applied(last);
  set_counts_aside();
  for (const auto& [committed, counts] : counts_aside_) *committed += counts;
  counts_aside_.clear();
  count_work(Activity::kCommit, 1);
}

void SerialApplier::roll_back() {
  target_.roll_back();
  streaming_ = false;
  discards_.forget_pending();
  set_counts_aside();
  counts_aside_.clear();
}

void SerialApplier::set_counts_aside() {
  for (Route* route : counted_) {
    counts_aside_.emplace_back(route->committed, std::exchange(route->uncommitted, {}));
    route->has_uncommitted = false;
  }
  counted_.clear();
}

void SerialApplier::move_checkpoint(const Batch::Source& last) {
  const Doing doing{Activity::kCommit};
  target_.begin(applied_.csn, last.transaction);
  target_.commit();
  note_applied(last);
}

void SerialApplier::note_applied(const Batch::Source& last) {
  applied_ = {last.transaction.csn, last.transaction.commit_time, last.commit_position};
}

void SerialApplier::record_abend(const ChangeFailure& failure) {
  discards_.add(*failure.discard_entry);
  discards_.write_pending();
}

void count_as_committed(const Batch& batch) {
  for (std::size_t index = 0; index < batch.size(); ++index)
    ++(*batch.item(index).route->committed)[batch.item(index).operation];
  count_work(Activity::kApplySets, batch.size());
  count_work(Activity::kCommit, batch.whole_transactions());
}

}  // namespace redogate::replicat
