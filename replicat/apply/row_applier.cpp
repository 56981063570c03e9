#include "replicat/apply/row_applier.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/change/change_text.h"
#include "common/daemon/log.h"
#include "common/trail/format.h"
#include "replicat/apply/truncation.h"
#include "replicat/targets/interface/binding.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kLongestValueInMessage = 60;

constexpr std::string_view kWithoutReload =
    "With IGNORERELOADS in its MAP the table is altered with its rows in place, without the values that the source "
    "computed.";

constexpr const char* kAfterRefusal =
    "Change the target's table, or the rights on it, so that it takes this change, and start the replicat again.";

constexpr std::string_view kAfterCollision =
    "Make the target's row what the source's was before this change, and start the replicat again. If the target was "
    "copied while the source was live, add "
    "HANDLECOLLISIONS before the MAP until it has caught up.";

}  // namespace

void RowApplier::select(const Batch& batch, std::size_t item) {
  batch_ = &batch;
  item_ = item;
  route_ = batch.item(item).route;
  table_ = route_->table.get();
  change_ = batch.change(item);
  view_.split(*table_, change_);
  unmapped_ = batch.item(item).needs_care ? batch.origin(item) : std::nullopt;
  if (unmapped_ && !unmapped_->failure) unmapped_.reset();
}

void RowApplier::apply(const Batch& batch, std::size_t item) {
  select(batch, item);
  if (unmapped_) {
    fail(Code::kMappingFailed, fmt::format("{}: {}", route_->rule->place, unmapped_->failure->message),
         "Change the MAP, or add a REPERROR for " + unmapped_->failure->sqlstate + ", and start the replicat again.",
         unmapped_->failure->sqlstate);
  }
  if (!view_.can_locate()) {
    fail(Code::kOldRowNotLogged, "the trail does not say which row it changed",
         fmt::format("Copy the table afresh with INSTANTIATE ..., TABLE {0}, REPLACE, and start the replicat again. If "
                     "this recurs, run ALTER TABLE {0} REPLICA IDENTITY FULL; on the source first.",
                     to_string(table_->source->name)));
  }
  try {
    if (target_.events() != nullptr) return publish();
    if (batch.item(item).is_likely_idle()) return remove_if_in_subset();
    if (change_.operation == Operation::kInsert) refuse_row_without_large_values();
    if (route_->conflicts && !batch.item(item).may_be_absent) return resolve_conflicts();
    if (change_.operation == Operation::kInsert) return insert();
    if (change_.operation == Operation::kDelete) return remove();
    if (view_.changes_key() && route_->toggles.handle_collisions) return update_key();
    update();
  } catch (const Refusal& refusal) {
    if (refusal.sqlstate() == Refusal::kSeveralRows && !unknown_in_locator(*table_, view_.row().locator).empty()) {
      fail(
          Code::kValuesLacking,
          "several rows match, which differ only in large values that the update has left unchanged and out of the log",
          fmt::format("Give {0} REPLICA IDENTITY FULL or a key that is not deferrable on the source, so that this does "
                      "not recur. Then "
                      "copy it afresh with INSTANTIATE ..., TABLE {0}, REPLACE, and start the replicat again.",
                      to_string(table_->source->name)),
          Refusal::kSeveralRows);
    }
    if (table_->key_may_repeat && refusal.sqlstate() == Refusal::kSeveralRows) {
      const bool is_partition = route_->ancestor > 0 && route_->rule->rows.key_columns.empty();
      fail(Code::kChangeRefused,
           is_partition ? "several rows have that key, which is unique only within one partition of the source"
                        : "several rows have that key, and nothing tells which of them the source changed",
           is_partition ? "Give the target the source's partitions, and start the replicat again."
                        : "Name columns in KEYCOLS that tell the rows apart, or remove the rows that do not belong "
                          "there. Then start the replicat again.");
    }
    if (!refusal.duplicate) {
      fail(Code::kChangeRefused, refusal.what(),
           view_.lacks_values()
               ? "The log lacks this row's unchanged large values. If the row is missing, copy it from the "
                 "source as it was before this change. Then start the replicat again."
               : kAfterRefusal,
           refusal.sqlstate());
    }
    fail(Code::kDuplicateKey, refusal.what(),
         route_->is_change_table() ? "The change table has this change from before the replicat was moved back. Delete "
                                     "its rows from that cscn$ on, or move the replicat forward again."
         : route_->toggles.handle_collisions ? "HANDLECOLLISIONS never removes a row with another key. Change or "
                                               "delete that row, and start the replicat again."
                                             : kAfterCollision,
         refusal.sqlstate());
  }
}

void RowApplier::truncate(const Batch& batch, std::size_t first, std::size_t end) {
  std::set<TableName> sources;
  for (std::size_t item = first; item < end; ++item) sources.insert(Flow::of(*batch.item(item).route).source_name());
  Truncation truncation{target_, feeders_, origins_, std::move(sources)};
  const auto fail_at = [&](const std::optional<Truncation::Obstacle>& obstacle) {
    if (obstacle) fail(Code::kSharedTable, obstacle->cause, obstacle->next_step);
  };
  try {
    for (std::size_t item = end; item > first; --item) {
      select(batch, item - 1);
      fail_at(truncation.add(batch.item(item_)));
    }
    fail_at(truncation.finish());
    for (std::size_t item = first; item < end && target_.events() == nullptr; ++item)
      feeders_.note_truncate(Flow::of(*batch.item(item).route), batch.source(batch.source_of(item)).transaction.csn);
    for (std::size_t item = first; item < end && target_.events() != nullptr; ++item) {
      select(batch, item);
      publish();
    }
  } catch (const Refusal& refusal) {
    fail(Code::kChangeRefused, refusal.what(), kAfterRefusal, refusal.sqlstate());
  }
}

void RowApplier::publish() {
  if (const auto origin = batch_->origin(item_)) change_.tokens = origin->change.tokens;
  try {
    target_.events()->publish(*table_, change_, batch_->source(batch_->source_of(item_)).transaction,
                              batch_->item(item_).position, batch_->item(item_).number);
  } catch (const Refusal& refusal) {
    fail(Code::kChangeRefused, refusal.what(),
         fmt::format("Remove that cause and start the replicat again, or add REPERROR ({}, DISCARD) to go on without "
                     "the change.",
                     refusal.sqlstate()),
         refusal.sqlstate());
  }
}

// Of several rows with the key, the whole old row tells which is meant.
bool RowApplier::change_row(Action action, const Columns& columns, Row row) {
  RowStore& store = target_.expect_rows();
  const TableDefinition& source = *table_->source;
  if (!table_->key_may_repeat || action == Action::kInsert || source.old_row != OldRow::kWhole ||
      change_.old_image.empty() || row.locator.data() != change_.old_image.data() ||
      !std::ranges::equal(view_.locating_values(), source.columns, is_enough_to_find_row))
    return store.apply_row(action, *table_, columns, row);
  store.guard_change();
  try {
    return store.apply_row(action, *table_, columns, row);
  } catch (const Refusal& refusal) {
    if (refusal.sqlstate() != Refusal::kSeveralRows) throw;
    store.undo_change();
    if (!route_->keyless_table) {
      route_->keyless_source = std::make_unique<TableDefinition>(source);
      for (ColumnDefinition& column : route_->keyless_source->columns) column.key = false;
      route_->keyless_table = target_.tables().bind(*route_->keyless_source, table_->name);
    }
    if (!store.apply_row(action, *route_->keyless_table, columns, row)) throw;
    return true;
  }
}

bool RowApplier::write(Action action, Bytes locator, bool with_key) {
  return change_row(action, columns_to_write(*table_, view_.new_values(), with_key), {locator, change_.new_image});
}

void RowApplier::resolve_conflicts() {
  const ConflictResolver::Outcome outcome =
      route_->conflicts->apply(target_.expect_rows(), notebook_, change_.operation, view_);
  if (!outcome.why_unsafe.empty()) {
    fail(Code::kConflict, "a conflict that the rules cannot resolve rightly: " + outcome.why_unsafe,
         "Add REPERROR (23000, DISCARD) to pass it, and start the replicat again. Once both sides are idle, run VERIFY "
         "with REPAIR from the side whose row is to stay.",
         "23000");
  }
  if (!outcome.row_was_found) {
    fail(Code::kRowNotFound, "a conflict: the target lacks the row, or has other values than the source had",
         "Add a RESOLVECONFLICT for that, or correct the target's row, and start the replicat again.",
         ErrorRule::kNotFound);
  }
  if (!outcome.conflict) return;
  ++route_->uncommitted[static_cast<Counter>(static_cast<int>(Counter::kInsertConflicts) +
                                             static_cast<int>(*outcome.conflict))];
  route_->uncommitted[Counter::kDiscards] += outcome.discards ? 1 : 0;
  const std::string resolution = fmt::format("conflict {}: {}", to_string(*outcome.conflict), outcome.resolution);
  discards_.add(entry_for(resolution));
  if (!said_.emplace(table_->name, resolution).second) return;
  log_info(Code::kConflict, fmt::format("{}: {}. Further ones are counted, and listed in {}", describe_change(),
                                        resolution, discards_.describe()));
}

void RowApplier::insert() {
  if (route_->toggles.handle_collisions && table_->key_is_unique && write(Action::kUpdate, change_.new_image, false)) {
    return note_collision(Counter::kInsertCollisions, "the row was there already, and was overwritten");
  }
  write(Action::kInsert, {}, true);
}

void RowApplier::update() {
  if (batch_->item(item_).may_be_absent) check_row_is_not_anothers();
  if (write(Action::kUpdate, view_.row().locator, view_.changes_key())) return;
  if (batch_->item(item_).may_be_absent) {  // It enters the subset.
    if (!route_->toggles.inserts) return;
    refuse_row_without_large_values();
    write(Action::kInsert, {}, true);
    return;
  }
  // With no key every column is part of it, so any update is a key update.
  if (route_->toggles.insert_missing_updates || (route_->toggles.handle_collisions && table_->key.empty())) {
    return insert_for_update();
  }
  if (!route_->toggles.handle_collisions) fail_not_found();
  drop(Counter::kUpdateCollisions);
}

void RowApplier::update_key() {
  const Bytes old_key = change_.old_image;
  const Bytes new_key = change_.new_image;
  if (!table_->key_is_unique || !target_.expect_rows().is_taken(*table_, new_key, old_key)) {
    if (!write(Action::kUpdate, old_key, true)) insert_for_update();
    return;
  }
  if (!target_.expect_rows().is_taken(*table_, old_key, new_key)) {
    write(Action::kUpdate, new_key, false);
    note_lacking_values("keep what the target had");
    return note_collision(Counter::kKeyUpdateCollisions, "only the new key was there, and its row was overwritten");
  }
  // Values that the log lacks are in the old key's row, so then that is the row to keep.
  const bool keep_old_row = view_.lacks_values();
  target_.expect_rows().apply_row(Action::kDelete, *table_, {}, {keep_old_row ? new_key : old_key, {}});
  write(Action::kUpdate, keep_old_row ? old_key : new_key, keep_old_row);
  note_collision(Counter::kKeyUpdateCollisions, "both keys were there; the old was deleted and the new overwritten");
}

void RowApplier::refuse_row_without_large_values() const {
  if (!view_.lacks_large_values()) return;
  const auto lacking = std::ranges::find(view_.new_values(), ValueState::kUnchanged, &Value::state);
  const std::string& column =
      table_->source->columns[static_cast<std::size_t>(lacking - view_.new_values().begin())].name;
  fail(Code::kValuesLacking,
       fmt::format("the row has to be inserted, and the log lacks its unchanged column {}", display_name(column)),
       fmt::format(
           "Run ALTER TABLE {0} REPLICA IDENTITY FULL; on the source, so that this does not recur. Then copy the "
           "table afresh with INSTANTIATE ..., TABLE {0}, REPLACE, and start the replicat again.",
           to_string(table_->source->name)),
       "22004");
}

void RowApplier::insert_for_update() {
  if (!route_->toggles.handle_collisions) refuse_row_without_large_values();
  write(Action::kInsert, {}, true);
  note_lacking_values("have their defaults");
  note_collision(view_.changes_key() ? Counter::kKeyUpdateCollisions : Counter::kUpdateCollisions,
                 "the row was missing, and was inserted");
}

void RowApplier::remove() {
  if (change_row(Action::kDelete, {}, view_.row())) return;
  if (!route_->toggles.handle_collisions) fail_not_found();
  drop(Counter::kDeleteCollisions);
}

// The target's row stands in for the old one that the log lacks.
RowApplier::Found RowApplier::find_in_subset() const {
  const auto share = route_->mapper ? route_->mapper->share_columns() : std::nullopt;
  std::set<std::size_t> columns = share.value_or(std::set<std::size_t>{});
  columns.insert(table_->key.begin(), table_->key.end());
  const auto row =
      target_.expect_rows().inspector().read_row(*table_, view_.row().locator, {columns.begin(), columns.end()});
  if (!row) return Found::kNothing;
  std::vector<Value> values;
  split_image(*row, table_->source->columns.size(), values);
  // The target's key may take two texts as equal that the source tells apart, as citext does. Blanks may be padding.
  for (const std::size_t place : table_->key) {
    const ColumnDefinition& column = table_->source->columns[place];
    const bool is_text = (column.type == ValueType::kText || column.type == ValueType::kVarchar) && !column.converted;
    if (is_text && trim(values[place].bytes) != trim(view_.locating_values()[place].bytes)) return Found::kOutside;
  }
  const auto is_inside = share ? route_->mapper->is_in_share(values) : std::nullopt;
  if (!is_inside) return Found::kUndecided;
  return *is_inside ? Found::kInside : Found::kOutside;
}

// The other subset's replicat may be behind. If this one took the row over, that one would overwrite it with an earlier
// update, and then delete it as its own.
void RowApplier::check_row_is_not_anothers() const {
  if (route_->other_share.empty() || table_->key.empty() || find_in_subset() != Found::kOutside) return;
  fail(Code::kSharedTable, "the row enters the subset, and is still in the one that comes from " + route_->other_share,
       "Let that replicat catch up, and start this one again. REPERROR (55000, RETRYOP) makes it wait by itself.",
       "55000");
}

// In a shared table the row with that key may be of another subset, or of another source.
void RowApplier::remove_if_in_subset() {
  if (!table_->key.empty()) {
    const Found found = find_in_subset();
    if (found == Found::kNothing || found == Found::kOutside) return;
    const std::string& other =
        found == Found::kUndecided && route_->other_table.empty() ? route_->other_share : route_->other_table;
    if (!other.empty()) {
      fail(Code::kSharedTable,
           "the log does not say whether the row was in the subset, and the target's may have come from " + other,
           fmt::format("Add LOGALLSUPCOLS to the extract, or run ALTER TABLE {} REPLICA IDENTITY FULL; on the source. "
                       "For the changes from before that, add "
                       "REPERROR (22004, DISCARD): it lists such rows in the discard file and keeps them, so delete "
                       "those yourself that the source no longer has in the subset.",
                       to_string(table_->source->name)),
           "22004");
    }
  }
  if (!target_.expect_rows().apply_row(Action::kDelete, *table_, {}, view_.row())) return;
  --route_->uncommitted[Counter::kIgnored];
  ++route_->uncommitted[Operation::kDelete];
}

void RowApplier::drop(Counter kind) {
  ++route_->uncommitted[Counter::kDiscards];
  discards_.add(entry_for("dropped by HANDLECOLLISIONS: the target has no such row"));
  note_collision(kind, "the row was missing, so the change was dropped; see " + discards_.describe());
}

void RowApplier::note_collision(Counter kind, std::string_view outcome) {
  ++route_->uncommitted[kind];
  if (!said_.emplace(table_->name, fmt::format("{} {}", to_string(kind), outcome)).second) return;
  log_warning(Code::kCollision, fmt::format("collision in {}: {}. Further ones of this kind in this table are counted",
                                            describe_change(), outcome));
}

void RowApplier::note_lacking_values(std::string_view outcome) {
  if (!view_.lacks_values()) return;
  std::vector<std::string> names;
  for (const std::size_t column : table_->written) {
    if (!view_.new_values()[column].known()) names.push_back(display_name(table_->source->columns[column].name));
  }
  const std::string reason =
      fmt::format("the log lacks the unchanged columns {}, which {}", join(names, ", "), outcome);
  discards_.add(entry_for("applied in part: " + reason));
  if (!said_.emplace(table_->name, reason).second) return;
  log_warning(Code::kValuesLacking,
              fmt::format("{}: {}. Next step: copy them from the source; {} lists every such row.", describe_change(),
                          reason, discards_.describe()));
}

void RowApplier::fail(Code code, std::string_view cause, std::string_view next_step, std::string_view sqlstate) const {
  const bool is_reload = batch_->item(item_).reloads;
  const std::string steps = fmt::format("{} {}", next_step, is_reload ? kWithoutReload : "");
  throw ChangeFailure{{code,
                       fmt::format("cannot apply {}{}: {}", describe_change(),
                                   is_reload ? ", which stands for a rewrite by ALTER TABLE" : "", cause),
                       trim(steps)},
                      item_,
                      {batch_->source(batch_->source_of(item_)).transaction,
                       {std::string{sqlstate}, std::string{cause}, unmapped_.has_value()},
                       describe_change(),
                       entry_for(cause)}};
}

void RowApplier::fail_not_found() const {
  fail(Code::kRowNotFound, "the row was not found on the target", kAfterCollision, ErrorRule::kNotFound);
}

std::string RowApplier::describe_change() const {
  const TableDefinition& source = *table_->source;
  const Transaction& transaction = batch_->source(batch_->source_of(item_)).transaction;
  std::string row;
  if (unmapped_) {
    const Change& change = unmapped_->change;
    std::vector<Value> values;
    split_image(change.old_image.empty() ? change.new_image : change.old_image, change.table->columns.size(), values);
    row = describe_values(*change.table, key_columns(*change.table), values, kLongestValueInMessage);
  } else if (change_.operation != Operation::kTruncate) {
    row = describe_values(source, locating_columns(*table_), view_.locating_values(), kLongestValueInMessage);
  }
  if (!row.empty()) row = fmt::format(", {} ({})", table_->key.empty() ? "row" : "key", row);
  if (view_.changes_key()) {
    row += fmt::format(" to ({})", describe_values(source, table_->key, view_.new_values(), kLongestValueInMessage));
  }
  const std::string change = fmt::format("{} of {}{}{}", to_string(change_.operation), to_string(source.name),
                                         source.name == table_->name ? "" : " on " + to_string(table_->name), row);
  if (trail_.empty()) return change + ", in the first copy";
  return fmt::format("{}, in transaction {} with CSN {}, at {}", change, transaction.xid, to_string(transaction.csn),
                     trail::describe(trail_, batch_->item(item_).position));
}

std::string RowApplier::entry_for(std::string_view reason) const {
  return discard_entry(describe_change(), reason, unmapped_ ? &unmapped_->change : &change_);
}

}  // namespace redogate::replicat
