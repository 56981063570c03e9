#include "replicat/apply/serial_applier.h"

#include <fmt/core.h>

#include <numeric>

#include "common/base/activity.h"
#include "common/change/change_text.h"
#include "common/change/datetime_text.h"
#include "common/daemon/log.h"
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

SerialApplier::SerialApplier(const Router& router, Target& target, ObjectApplier& objects, Feeders& feeders,
                             OriginGuard& origins, DiscardFile& discards, const Path& trail, Csn checkpoint,
                             const Signal* stop)
    : batches_{router.settings().batch_sql && target.rows() != nullptr},
      target_{target},
      objects_{objects},
      origins_{origins},
      discards_{discards},
      rows_{target, feeders, origins, discards, trail},
      errors_{target, rows_, discards, tally_, stop},
      applied_{checkpoint} {
  discards_.forget_pending();
}

void SerialApplier::apply(const Batch& batch) {
  constexpr std::uint64_t kGroupsBeforeLargerOnes = 16;
  for (std::size_t first = 0; first < batch.whole_transactions();) {
    const std::size_t end = std::min(batch.whole_transactions(), first + most_at_once_);
    const Csn before = applied_.csn;
    try {
      apply(batch, first, end);
      first = end;
      if (spares_target() && ++groups_that_fit_ % kGroupsBeforeLargerOnes == 0)
        most_at_once_ = std::min(2 * most_at_once_, kNoLimit);
    } catch (const Error& error) {
      if (error.code() != Code::kTargetExhausted || end - first == 1) throw;
      roll_back();
      most_at_once_ = (end - first) / 2;
      groups_that_fit_ = 0;
      // The search for a change that failed commits those before it.
      while (applied_.csn != before && batch.source(first).transaction.csn <= applied_.csn) ++first;
      if (!std::exchange(has_told_of_split_, true))
        log_warning(error.code(), fmt::format("{}. Going on with fewer transactions at a time", error.cause()));
    }
  }
}

void SerialApplier::apply(const Batch& batch, std::size_t first, std::size_t end) {
  try {
    apply_group(batch, first, end);
  } catch (const ChangeFailure& failure) {
    roll_back();
    if (failure.item == ChangeFailure::kAtCommit && end - first > 1) {  // Halving finds whose fault it is.
      apply(batch, first, (first + end) / 2);
      return apply(batch, (first + end) / 2, end);
    }
    if (failure.item != ChangeFailure::kAtCommit && batch.source_of(failure.item) > first)
      apply(batch, first, batch.source_of(failure.item));
    record_abend(failure);
    throw;
  }
}

void SerialApplier::apply_group(const Batch& batch, std::size_t first, std::size_t end) {
  const Batch::Source& last = batch.source(end - 1);
  target_.begin(applied_.csn, last.transaction);
  apply_items(batch, batch.items_in_first(first), batch.items_in_first(end), [&] {
    target_.roll_back();
    target_.begin(applied_.csn, last.transaction);
  });
  commit(last);
  count_work(Activity::kCommit, end - first);
}

void SerialApplier::stream(const Batch& batch) {
  if (!streaming_) {
    streaming_ = true;
    target_.begin(applied_.csn, batch.source(0).transaction);
  }
  if (batches_) target_.expect_rows().set_savepoint();
  try {
    apply_items(batch, 0, batch.size(), [&] { target_.expect_rows().roll_back_to_savepoint(); });
  } catch (const ChangeFailure& failure) {
    roll_back();
    record_abend(failure);
    throw;
  }
}

void SerialApplier::finish(const Batch::Source& last) {
  try {
    commit(last);
    count_work(Activity::kCommit, 1);
  } catch (const ChangeFailure& failure) {
    roll_back();
    record_abend(failure);
    throw;
  }
}

void SerialApplier::apply_items(const Batch& batch, std::size_t first, std::size_t end,
                                const std::function<void()>& undo) {
  if (!batches_) {
    apply_row_by_row(batch, first, end);
  } else if (!fits_fast_path(batch, first, end)) {
    ++fallbacks_;
    undo();
    apply_row_by_row(batch, first, end);
  }
  for (std::size_t index = first; index < end; ++index)
    ++batch.item(index).count_in(tally_.of(*batch.item(index).route));
  origins_.add(batch, first, end);
  count_work(Activity::kApplySets, end - first);
  discards_.write_pending();
}

// One transaction cannot be split, but it may take less memory row by row.
bool SerialApplier::fits_fast_path(const Batch& batch, std::size_t first, std::size_t end) {
  try {
    return try_fast_path(batch, first, end);
  } catch (const Error& error) {
    if (error.code() != Code::kTargetExhausted || batch.source_of(first) != batch.source_of(end - 1)) throw;
    return false;
  }
}

bool SerialApplier::try_fast_path(const Batch& batch, std::size_t first, std::size_t end) {
  for (std::size_t next = first; first < end; first = next) {
    next = end_of_run(batch, first, end);
    if (batch.item(first).operation != Operation::kTruncate) {
      items_.resize(next - first);
      std::iota(items_.begin(), items_.end(), first);
      if (!planner_.plan(batch, items_, plan_) || !send_steps(target_.expect_rows(), plan_.steps)) return false;
      continue;
    }
    try {
      const ActivityScope scope{Activity::kApplySets};
      rows_.truncate(batch, first, next);
    } catch (const ChangeFailure&) {
      return false;
    }
  }
  return true;
}

void SerialApplier::apply_row_by_row(const Batch& batch, std::size_t first, std::size_t end) {
  const ActivityScope scope{Activity::kApplyRows};
  for (std::size_t next = first; first < end; first = next) {
    const Batch::Item& item = batch.item(first);
    next = item.operation == Operation::kTruncate ? end_of_run(batch, first, end) : first + 1;
    supervisor::feed_watchdog();
    std::optional<ActivityScope> scanning;
    if (item.route->table->is_searched_by_scan && item.operation != Operation::kInsert)
      scanning.emplace(Activity::kApplyByScan, to_string(item.route->table->name));
    errors_.apply(batch, first, next);
  }
}

void SerialApplier::commit(const Batch::Source& last) {
  const ActivityScope scope{Activity::kCommit};
  objects_.set_sequences_through(last.transaction.csn);
  target_.note_origins(origins_.take_origins(last.transaction));
  try {
    target_.commit();
  } catch (const Refusal& refusal) {
    const std::string what =
        fmt::format("transaction {} with CSN {}", last.transaction.xid, to_string(last.transaction.csn));
    ChangeFailure failure{
        {Code::kChangeRefused, fmt::format("the target refused to commit {}: {}", what, refusal.what()),
         "Correct the rows that break the target's constraint, or drop it, and start the replicat again."},
        ChangeFailure::kAtCommit,
        {last.transaction,
         {std::string{refusal.sqlstate()}, refusal.what()},
         what,
         discard_entry(what, refusal.what(), nullptr)}};
    for (const Route* route : tally_.routes()) {
      const ErrorRule* rule = rule_for_error(*route, failure.details->error.sqlstate);
      if (rule != nullptr && rule->action >= ErrorRule::Action::kRetryTransaction) failure.rule = rule;
    }
    throw ChangeFailure{failure};
  }
  streaming_ = false;
  note_applied(last);
  tally_.commit();
}

void SerialApplier::roll_back() {
  target_.roll_back();
  streaming_ = false;
  discards_.forget_pending();
  origins_.take_origins({});
  tally_.forget();
}

std::string SerialApplier::origins_of(const Batch& batch) {
  origins_.add(batch, 0, batch.items_in_first(batch.whole_transactions()));
  return origins_.take_origins(batch.source(batch.whole_transactions() - 1).transaction);
}

void SerialApplier::move_checkpoint(const Batch::Source& last) {
  const ActivityScope scope{Activity::kCommit};
  target_.begin(applied_.csn, last.transaction);
  target_.commit();
  note_applied(last);
}

void SerialApplier::note_applied(const Batch::Source& last) {
  applied_ = {last.transaction.csn, last.transaction.commit_time, last.commit_position};
}

void SerialApplier::record_abend(const ChangeFailure& failure) {
  if (failure.rule != nullptr) return;
  discards_.add(utc_text(wall_clock()) + "  the replicat stopped at this change:\n" + failure.details->discard_entry);
  discards_.write_pending();
}

void count_as_committed(const Batch& batch) {
  for (std::size_t index = 0; index < batch.size(); ++index)
    ++batch.item(index).count_in(*batch.item(index).route->committed);
  count_work(Activity::kApplySets, batch.size());
  count_work(Activity::kCommit, batch.whole_transactions());
}

}  // namespace redogate::replicat
