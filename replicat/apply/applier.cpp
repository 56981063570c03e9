#include "replicat/apply/applier.h"

#include <fmt/core.h>

#include "common/daemon/log.h"
#include "common/daemon/supervisor.h"
#include "common/trail/format.h"
#include "replicat/apply/binding.h"

namespace redogate::replicat {

Applier::Applier(const Surroundings& surroundings, Csn checkpoint)
    : settings_{surroundings.settings},
      target_{surroundings.target},
      discards_{surroundings.discards},
      router_{settings_, surroundings.switches, target_, surroundings.statistics},
      rows_{target_, router_, discards_, surroundings.trail},
      trail_{surroundings.trail},
      ddl_settings_{surroundings.ddl},
      ddl_{ddl_settings_, router_, target_, discards_, surroundings.stop},
      objects_{router_, target_},
      large_objects_{surroundings.large_objects},
      applied_{checkpoint} {
  discards_.forget_pending();
}

void Applier::add(const Change& change, const TablePointer& table, TrailPosition position) {
  try {
    for (Route& route : router_.routes(table)) {
      const bool passes = change.reloads ? route.toggles.can_reload() : route.toggles.passes(change.operation);
      passes ? batch_.add(route, change, position) : ignore(route, change);
    }
  } catch (const Error& unfit) {
    if (is_unfit_table(unfit)) flush();
    throw;
  }
  if (batch_.memory_bytes() < settings_.batch_bytes || change.statement_continues) return;
  batch_.whole_transactions() > 0 ? flush() : stream();
}

void Applier::add(const ObjectChange& change, TrailPosition position) {
  const Transaction transaction = batch_.source(batch_.whole_transactions()).transaction;
  if (const auto* sequence = std::get_if<SequenceValue>(&change)) return objects_.hold(transaction.csn, *sequence);
  const std::string place = fmt::format("in transaction {} with CSN {}, at {}", transaction.xid,
                                        to_string(transaction.csn), trail::describe(trail_, position));
  if (const auto* large_object = std::get_if<LargeObjectChange>(&change)) {
    if (!large_objects_) return objects_.leave_out(*large_object, "the parameters say so");
    catch_up_with_open_transaction();
    return objects_.apply(*large_object, place);
  }
  const Ddl& ddl = std::get<Ddl>(change);
  if (!ddl_.admits(ddl)) {
    if (ddl_settings_.report)
      log_info(Code::kDdl, fmt::format("DDL left out by the parameters, {}: {}", place, describe(ddl)));
    return;
  }
  catch_up_with_open_transaction();
  set_counts_aside();
  router_.forget_all();
  supervisor::feed_watchdog();
  ddl_.apply(ddl, transaction.xid, place);
}

void Applier::catch_up_with_open_transaction() {
  flush();
  if (!streaming_ || batch_.size() > 0) stream();
}

void Applier::set_counts_aside() {
  for (Route* route : counted_) {
    counts_aside_.emplace_back(route->committed, std::exchange(route->uncommitted, {}));
    route->has_uncommitted = false;
  }
  counted_.clear();
}

void Applier::ignore(Route& route, const Change& change) {
  ++(*route.committed)[Counter::kIgnored];
  if (change.operation != Operation::kTruncate) return;
  if (change.reloads) {
    return log_warning(
        Code::kTableRewritten,
        fmt::format("ALTER TABLE computed the rows of {} anew. {} does not get those values, as the parameters say",
                    to_string(change.table->name), to_string(route.table->name)));
  }
  log_warning(Code::kTruncateIgnored, fmt::format("the TRUNCATE of {} is not applied to {}, as the parameters say",
                                                  to_string(change.table->name), to_string(route.table->name)));
}

void Applier::commit(TrailPosition position) {
  if (streaming_) {
    stream();
    batch_.commit(position);
    finish(batch_.source(0));
    batch_.drop_whole_transactions();
    return;
  }
  batch_.commit(position);
  if (batch_.memory_bytes() >= settings_.batch_bytes ||
      batch_.size() >= settings_.group_operations.value_or(UINT64_MAX))
    flush();
}

void Applier::flush() {
  if (batch_.whole_transactions() == 0) return;
  try {
    apply_group(batch_.whole_transactions());
  } catch (const ChangeFailure& failure) {
    roll_back();
    if (const std::size_t before = batch_.source_of(failure.item); before > 0) apply_group(before);
    record_abend(failure);
    throw;
  }
  batch_.drop_whole_transactions();
  if (batch_.size() == 0) router_.forget_unused();
}

void Applier::apply_group(std::size_t transactions) {
  const Batch::Source& last = batch_.source(transactions - 1);
  target_.begin(applied_.csn, last.transaction);
  apply_items(batch_.items_in_first(transactions), [&] {
    target_.roll_back();
    target_.begin(applied_.csn, last.transaction);
  });
  finish(last);
}

void Applier::stream() {
  if (!std::exchange(streaming_, true)) target_.begin(applied_.csn, batch_.source(0).transaction);
  if (settings_.batch_sql) target_.set_savepoint();
  try {
    apply_items(batch_.size(), [&] { target_.roll_back_to_savepoint(); });
  } catch (const ChangeFailure& failure) {
    roll_back();
    record_abend(failure);
    throw;
  }
  batch_.drop_items_of_open_transaction();
}

void Applier::apply_items(std::size_t end, const std::function<void()>& undo) {
  if (!settings_.batch_sql) {
    apply_row_by_row(end);
  } else if (!try_fast_path(end)) {
    ++fallbacks_;
    undo();
    apply_row_by_row(end);
  }
  for (std::size_t index = 0; index < end; ++index) {
    Route& route = *batch_.item(index).route;
    ++route.uncommitted[batch_.item(index).operation];
    if (!std::exchange(route.has_uncommitted, true)) counted_.push_back(&route);
  }
  discards_.write_pending();
}

// A run is the adjoining truncates of one transaction, or all the other changes up to the next.
std::size_t Applier::end_of_run(std::size_t first, std::size_t end) const {
  const bool truncates = batch_.item(first).operation == Operation::kTruncate;
  if (truncates) end = std::min(end, batch_.items_in_first(batch_.source_of(first) + 1));
  while (first < end && (batch_.item(first).operation == Operation::kTruncate) == truncates) ++first;
  return first;
}

bool Applier::try_fast_path(std::size_t end) {
  for (std::size_t first = 0, next = 0; first < end; first = next) {
    next = end_of_run(first, end);
    if (batch_.item(first).operation != Operation::kTruncate) {
      const std::vector<Step>* steps = planner_.plan(batch_, first, next);
      if (steps == nullptr || !target_.apply_steps(*steps)) return false;
      continue;
    }
    try {
      rows_.truncate(batch_, first, next);
    } catch (const ChangeFailure&) {
      return false;
    }
  }
  return true;
}

void Applier::apply_row_by_row(std::size_t end) {
  for (std::size_t first = 0, next = 0; first < end; first = next) {
    const bool truncates = batch_.item(first).operation == Operation::kTruncate;
    next = truncates ? end_of_run(first, end) : first + 1;
    Route& route = *batch_.item(first).route;
    if (!std::exchange(route.has_uncommitted, true)) counted_.push_back(&route);
    supervisor::feed_watchdog();
    truncates ? rows_.truncate(batch_, first, next) : rows_.apply(batch_, first);
  }
}

void Applier::finish(const Batch::Source& last) {
  objects_.set_sequences_through(last.transaction.csn);
  target_.commit();
  streaming_ = false;
  applied_ = {last.transaction.csn, last.transaction.commit_time, last.commit_position};
  set_counts_aside();
  for (const auto& [committed, counts] : counts_aside_) *committed += counts;
  counts_aside_.clear();
}

void Applier::roll_back() {
  target_.roll_back();
  streaming_ = false;
  discards_.forget_pending();
  set_counts_aside();
  counts_aside_.clear();
}

void Applier::abandon() {
  if (streaming_) {
    roll_back();
    router_.forget_all();  // A table that was created for this transaction has gone with it.
  }
  batch_.drop_open_transaction();
  const std::size_t whole = batch_.whole_transactions();
  objects_.forget_after(whole == 0 ? applied_.csn : batch_.source(whole - 1).transaction.csn);
}

void Applier::record_abend(const ChangeFailure& failure) {
  discards_.add(*failure.discard_entry);
  discards_.write_pending();
}

}  // namespace redogate::replicat
