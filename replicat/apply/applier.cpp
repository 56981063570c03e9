#include "replicat/apply/applier.h"

#include <fmt/core.h>

#include "common/change/change_text.h"
#include "common/daemon/log.h"
#include "common/daemon/supervisor.h"
#include "common/trail/format.h"
#include "replicat/apply/binding.h"
#include "replicat/feeds/feed_tables.h"
#include "replicat/parallel/dispatcher.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kMostBytesAppliedAtOnce = 256 * kKiB;  // Another thread would only add to the latency.

}  // namespace

Applier::Applier(const Surroundings& surroundings, Csn checkpoint)
    : settings_{surroundings.settings},
      target_{surroundings.target},
      discards_{surroundings.discards},
      is_last_change_{surroundings.is_last_change},
      router_{settings_,
              surroundings.switches,
              surroundings.target,
              surroundings.statistics,
              surroundings.environment,
              surroundings.special_loads},
      trail_{surroundings.trail},
      ddl_settings_{surroundings.ddl},
      ddl_{ddl_settings_, router_, surroundings.target, surroundings.discards, surroundings.stop},
      objects_{router_, surroundings.target},
      large_objects_{surroundings.large_objects},
      serial_{router_, surroundings.target, objects_, surroundings.discards, trail_, checkpoint, surroundings.stop},
      ahead_{surroundings.target.take_over(checkpoint)} {
  std::erase_if(ahead_, [&](const AppliedAhead& range) { return range.last <= checkpoint; });
  std::ranges::sort(ahead_, std::greater{}, &AppliedAhead::after);
  if (!surroundings.target.takes_several_writers() || settings_.appliers < (settings_.batch_sql ? 1 : 2)) return;
  dispatcher_ = std::make_unique<Dispatcher>(settings_, surroundings.target, serial_, surroundings.stop);
  if (!dispatcher_->has_crew()) dispatcher_.reset();
}

Applier::~Applier() = default;

int Applier::fd() const { return dispatcher_ ? dispatcher_->fd() : -1; }

bool Applier::is_idle() const {
  return batch_.whole_transactions() == 0 && !batch_.has_open_transaction() && !is_waiting_for_others();
}

bool Applier::is_waiting_for_others() const { return dispatcher_ && !dispatcher_->is_idle(); }

void Applier::begin(const Transaction& transaction, const Diversion* diversion) {
  diversion_ = diversion;
  number_ = 0;
  while (!ahead_.empty() && ahead_.back().last < transaction.csn) ahead_.pop_back();
  is_applied_ = !ahead_.empty() && ahead_.back().after < transaction.csn;
  batch_.begin(transaction);
}

void Applier::add(const Change& change, const TablePointer& table, TrailPosition position, bool is_loaded) {
  ++number_;
  if (is_applied_ || (is_loaded && change_tables_of(settings_, *table).empty())) return;
  if (change.operation != Operation::kTruncate && !held_truncates_.empty()) record_held_truncates();
  try {
    for (Route& route : is_loaded ? router_.change_table_routes(table) : router_.routes(table)) {
      if (route.loaded_with != nullptr && route.loaded_with->shows(in_hand())) continue;
      const bool passes = change.reloads ? route.toggles.can_reload() : route.toggles.passes(change.operation);
      !passes                 ? ignore(route, change)
      : route.is_feed()       ? feed(route, change, position)
      : diversion_ != nullptr ? divert(route, change, position)
                              : take(route, change, position, number_);
    }
  } catch (const Error& unfit) {
    if (is_unfit_table(unfit)) flush();
    throw;
  }
  if (batch_.memory_bytes() < settings_.batch_bytes || change.statement_continues) return;
  batch_.whole_transactions() > 0 ? close_group(false) : stream();
}

// A change table records the source's changes, whatever becomes of them in other tables. A log records its table's.
void Applier::feed(Route& route, const Change& change, TrailPosition position) {
  const bool truncates = change.operation == Operation::kTruncate;
  if (!route.is_change_table() && (diversion_ != nullptr || (change.reloads && !truncates))) return;
  truncates ? held_truncates_.push_back({&route, change, position, number_}) : take(route, change, position, number_);
}

void Applier::record_held_truncates() {
  for (const HeldTruncate& held : std::exchange(held_truncates_, {}))
    take(*held.route, held.change, held.position, held.number);
}

void Applier::take(Route& route, Change change, TrailPosition position, std::uint64_t number) {
  batch_.number_next(number);
  if (change.operation == Operation::kTruncate || route.table->freedom == Freedom::kKeepAllOrder)
    barrier_ = in_hand().csn;
  if (route.mapper || route.exception) {
    const LastError* error = diversion_ != nullptr && !route.is_feed() ? &diversion_->error : nullptr;
    const Mapped mapped =
        map_into(batch_, route, change, {&in_hand(), position, number == 1, &is_last_change_, error, number});
    if (mapped.undecided)
      return discard(route, change, position, fmt::format("{}: {}", route.rule->place, *mapped.undecided));
    if (mapped.is_left_out && error != nullptr) return discard(route, change, position, error->message);
    if (mapped.is_left_out) ++(*route.committed)[Counter::kIgnored];
    return;
  }
  // A row that may have to be inserted needs all its values.
  if (change.operation == Operation::kUpdate && !route.toggles.handle_collisions &&
      !route.toggles.insert_missing_updates && !route.conflicts)
    change.new_image = without_unchanged_large_values(change, trimmed_);
  batch_.add(route, change, position);
}

void Applier::divert(Route& route, const Change& change, TrailPosition position) {
  if (diversion_->is_parked || !route.exception || change.operation == Operation::kTruncate ||
      !route.exception->toggles.passes(change.operation))
    return discard(route, change, position, "its transaction failed: " + diversion_->error.message);
  ++(*route.committed)[Counter::kExceptions];
  take(*route.exception, change, position, number_);
}

void Applier::discard(Route& route, const Change& change, TrailPosition position, std::string_view reason) {
  const std::string what = fmt::format("{} of {}, in transaction {} with CSN {}, at {}", to_string(change.operation),
                                       to_string(change.table->name), in_hand().xid, to_string(in_hand().csn),
                                       trail::describe(trail_, position));
  discards_.add(discard_entry(what, reason, &change));
  if (discards_.pending_bytes() > kMiB) discards_.write_pending();
  ++(*route.committed)[Counter::kDiscards];
  if (diversion_ == nullptr && !std::exchange(route.has_discarded, true))
    log_warning(Code::kChangeDiscarded,
                fmt::format("discarded {}: {}. See {} for further ones", what, reason, discards_.describe()));
}

void Applier::add(const ObjectChange& change, TrailPosition position) {
  if (is_applied_ || (diversion_ != nullptr && diversion_->is_parked && !std::holds_alternative<SequenceValue>(change)))
    return;
  record_held_truncates();
  const Transaction transaction = in_hand();
  if (const auto* sequence = std::get_if<SequenceValue>(&change)) {
    if (sequence->restarts) barrier_ = transaction.csn;
    return objects_.hold(transaction.csn, *sequence);
  }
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
  serial_.set_counts_aside();
  router_.forget_all();
  supervisor::feed_watchdog();
  const Doing doing{Activity::kApplySets};
  ddl_.apply(ddl, transaction.xid, place);
  if (!ddl.is_of_table() || !settings_.has_feeds()) return;
  for (std::size_t ancestor = 0; ancestor <= ddl.table.ancestors.size(); ++ancestor) {
    for (const Destination& destination : destinations_of(settings_, ddl.table, ancestor)) {
      if (!destination.rule->logs.empty()) ask_for_complete_refresh(target_, destination.name);
    }
  }
}

void Applier::catch_up_with_open_transaction() {
  flush();
  if (!is_streaming() || batch_.size() > 0) stream();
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
  if (!held_truncates_.empty()) record_held_truncates();
  if (is_streaming()) {
    stream();
    batch_.commit(position);
    serial_.finish(batch_.source(0));
    batch_.drop_whole_transactions();
    return;
  }
  batch_.commit(position);
  if (batch_.memory_bytes() >= settings_.batch_bytes ||
      batch_.size() >= settings_.group_operations.value_or(UINT64_MAX))
    close_group(false);
}

void Applier::send_off() {
  collect();
  close_group(!is_waiting_for_others() && batch_.memory_bytes() <= kMostBytesAppliedAtOnce);
}

void Applier::collect() {
  if (dispatcher_) dispatcher_->collect();
}

void Applier::flush() {
  close_group(!is_waiting_for_others());
  if (dispatcher_) dispatcher_->drain();
}

void Applier::close_group(bool here) {
  const std::size_t transactions = batch_.whole_transactions();
  if (transactions == 0) return;
  discards_.write_pending();
  count_work(Activity::kPrepare, batch_.items_in_first(transactions));
  const bool may_sweep =
      router_.has_many_unswept() && held_truncates_.empty() && batch_.items_in_first(transactions) == batch_.size();
  if (dispatcher_ && !here && !may_sweep && barrier_ < batch_.source(0).transaction.csn) {
    // A sequence only goes forward here, so it may be ahead of its rows.
    objects_.set_sequences_through(batch_.source(transactions - 1).transaction.csn);
    return dispatcher_->take(batch_);
  }
  if (dispatcher_) dispatcher_->drain();
  serial_.apply(batch_);
  batch_.drop_whole_transactions();
  if (may_sweep) router_.forget_unused();
}

void Applier::stream() {
  if (dispatcher_) dispatcher_->drain();
  count_work(Activity::kPrepare, batch_.size());
  serial_.stream(batch_);
  batch_.drop_items_of_open_transaction();
}

void Applier::abandon() {
  held_truncates_.clear();
  if (is_streaming()) {
    serial_.roll_back();
    router_.forget_all();  // A table that was created for this transaction has gone with it.
  }
  batch_.drop_open_transaction();
  const std::size_t whole = batch_.whole_transactions();
  objects_.forget_after(whole == 0 ? Csn{} : batch_.source(whole - 1).transaction.csn);
}

}  // namespace redogate::replicat
