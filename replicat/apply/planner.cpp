#include "replicat/apply/planner.h"

#include <algorithm>

#include "common/base/activity.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kMostIdleLanes = 8;
constexpr std::uint32_t kLastRound = UINT32_MAX;

Action action_of(Operation operation) {
  return operation == Operation::kInsert   ? Action::kInsert
         : operation == Operation::kUpdate ? Action::kUpdate
                                           : Action::kDelete;
}

bool scans(const Step& step) { return step.table->is_searched_by_scan && step.action != Action::kInsert; }

std::array<std::uint64_t, 2> start_of(Bytes key) {
  std::array<char, 16> start{};
  key.copy(start.data(), start.size());
  return {swap_bytes(load<std::uint64_t>(start.data())), swap_bytes(load<std::uint64_t>(start.data() + 8))};
}

// A value that the later state lacks has not changed.
bool any_differs(const Columns& columns, const std::vector<Value>& earlier, const std::vector<Value>& later) {
  return std::ranges::any_of(
      columns, [&](std::size_t column) { return later[column].known() && later[column] != earlier[column]; });
}

bool has_all(const Columns& columns, const std::vector<Value>& values) {
  return std::ranges::all_of(columns, [&](std::size_t column) { return values[column].known(); });
}

}  // namespace

bool send_steps(StepTaker& target, std::span<const Step> steps) {
  std::set<const TargetTable*> scanned;
  for (const Step& step : steps) {
    if (scans(step)) scanned.insert(step.table);
  }
  // Each run costs a round trip, so a table's inserts stay with its scans.
  const auto activity_of = [&](const Step& step) {
    if (step.one_by_one) return Activity::kApplyRows;
    return scanned.contains(step.table) ? Activity::kApplyByScan : Activity::kApplySets;
  };
  while (!steps.empty()) {
    const Step& first = steps.front();
    const auto is_alike = [&](const Step& step) {
      return activity_of(step) == activity_of(first) &&
             (activity_of(step) != Activity::kApplyByScan || step.table == first.table);
    };
    const std::span alike{steps.begin(), std::ranges::find_if_not(steps, is_alike)};
    const ActivityScope scope{activity_of(first), scanned.contains(first.table) ? to_string(first.table->name) : ""};
    if (!target.apply_steps(alike)) return false;
    steps = steps.subspan(alike.size());
  }
  return true;
}

bool Planner::plan(const Batch& batch, const Items& items, Plan& plan) {
  plan_ = &plan;
  plan.steps.clear();
  plan.kept.release();
  bool possible = true;
  for (const std::size_t index : items) {
    TargetTable& table = *batch.item(index).route->table;
    const Change change = batch.change(index);
    view_.split(table, change);
    possible = view_.can_locate() && !batch.item(index).needs_care &&
               (change.operation != Operation::kInsert || !view_.lacks_large_values());
    if (!possible) break;
    const Action action = batch.item(index).is_likely_idle() ? Action::kExpectAbsent : action_of(change.operation);
    const Effect effect{action, view_.changes_key(), view_.lacks_values(), 0, 0, {}, view_.row()};
    if (table.reorder_policy == ReorderPolicy::kKeepAllOrder || !makes_sets_) {
      close_all();
      const bool with_key = effect.action == Action::kInsert || effect.changes_key;
      Columns columns =
          change.operation == Operation::kDelete ? Columns{} : columns_to_write(table, view_.new_values(), with_key);
      plan.steps.push_back({effect.action, &table, std::move(columns), {effect.row}, true});
      continue;
    }
    const bool hands_on = !table.in_other_unique.empty();
    if (table.is_plain_heap && action != Action::kExpectAbsent) {
      add_by_kind(lane_of(table, Order::kOfKinds), effect);
    } else if (table.reorder_policy == ReorderPolicy::kKeepOrder || (hands_on && effect.changes_key)) {
      add_in_order(lane_of(table, Order::kOfChanges), effect);
    } else if (hands_on) {
      add_in_turn(lane_of(table, Order::kOfUpdates), effect);
    } else {
      add_by_key(lane_of(table, Order::kNone), effect);
    }
  }
  close_all();
  if (lanes_.size() > kMostIdleLanes) lanes_.resize(kMostIdleLanes);
  return possible;
}

// Each partition has a lane of its own, as long as no change goes through a table above it.
Planner::Lane& Planner::lane_of(TargetTable& table, Order order) {
  const bool is_partition = table.partition != 0;
  const std::uint64_t rows = is_partition ? table.partition : table.storage;
  auto entry = lane_by_rows_.find(rows);
  if (entry == lane_by_rows_.end()) {
    if (is_partition ? lane_by_rows_.contains(table.storage) : taken_apart_.contains(table.storage)) close_all();
    if (is_partition) taken_apart_.insert(table.storage);
    entry = lane_by_rows_.emplace(rows, open_lanes_++).first;
    if (open_lanes_ > lanes_.size()) lanes_.emplace_back();
  }
  Lane& lane = lanes_[entry->second];
  // It may be another definition, or another source, of the same rows.
  if (lane.table != &table || lane.order != order) {
    close(lane);
    lane.lacked.clear();
  }
  lane.table = &table;
  lane.order = order;
  return lane;
}

void Planner::add_by_key(Lane& lane, Effect effect) {
  const TargetTable& table = *lane.table;
  // True if the effect was folded into the latest on this key. Otherwise it becomes the latest, a round later.
  const auto follow = [&](Bytes key) {
    const auto [entry, is_new] = lane.latest.try_emplace(key, lane.effects.size());
    if (is_new) return false;
    Effect& earlier = lane.effects[entry->second];
    if (fold(lane, earlier, effect)) return true;
    effect.round = std::max(effect.round, earlier.round + 1);
    entry->second = lane.effects.size();
    return false;
  };
  effect.key = key_of(table, view_.locating_values());
  if (follow(effect.key)) return;
  if (effect.changes_key) {
    if (const Bytes new_key = key_of(table, view_.new_values()); new_key != effect.key) follow(new_key);
  }
  lane.effects.push_back(effect);
}

// Deletes go first, then updates in the source's order, and last the inserts.
void Planner::add_in_turn(Lane& lane, Effect effect) {
  effect.key = key_of(*lane.table, view_.locating_values());
  bool follows_update = false;
  if (const auto [entry, is_new] = lane.latest.try_emplace(effect.key, lane.effects.size()); !is_new) {
    Effect& earlier = lane.effects[entry->second];
    if (fold(lane, earlier, effect)) return;
    follows_update = earlier.action == Action::kUpdate && effect.action != Action::kInsert;
    if (follows_update && earlier.round == lane.round) ++lane.round;
    if (!follows_update && (earlier.action != Action::kDelete || effect.action != Action::kInsert)) close(lane);
    lane.latest[effect.key] = lane.effects.size();
  }
  if (effect.action == Action::kInsert || effect.action == Action::kExpectAbsent) {
    effect.round = kLastRound;
  } else if (effect.action == Action::kUpdate || follows_update) {
    effect.round = lane.round;
  }
  lane.effects.push_back(effect);
}

// A statement cannot change a row twice. Keys that are equal with other bytes show as a miscount.
void Planner::add_in_order(Lane& lane, Effect effect) {
  const TargetTable& table = *lane.table;
  if (effect.action == Action::kUpdate) {
    const bool keyless = table.key.empty();
    const auto earlier = lane.latest.find(keyless ? effect.row.locator : key_of(table, view_.locating_values()));
    if (earlier != lane.latest.end() && lane.effects[earlier->second].round == lane.round) ++lane.round;
    lane.latest[keyless ? effect.row.values : key_of(table, view_.new_values())] = lane.effects.size();
  }
  effect.round = lane.round;
  lane.effects.push_back(effect);
}

// With no key, equal rows stand for each other, so a change depends only on one that has made the row it looks for.
// Rows count as equal here if they are so in the columns that every change has.
void Planner::add_by_kind(Lane& lane, Effect effect) {
  const std::size_t lacked_before = lane.lacked.size();
  for (const std::vector<Value>* row : {&view_.locating_values(), &view_.new_values()}) {
    for (std::size_t column = 0; column < row->size(); ++column) {
      if (!(*row)[column].known()) lane.lacked.insert(column);
    }
  }
  if (lane.lacked.size() != lacked_before) close(lane);
  const auto outline_of = [&](Bytes image, const std::vector<Value>& row) {
    if (lane.lacked.empty()) return image;
    scratch_.reset(kMiB);
    for (std::size_t column = 0; column < row.size(); ++column)
      put_value(scratch_, lane.lacked.contains(column) ? Value{} : row[column]);
    return keep(scratch_.view());
  };
  if (effect.action != Action::kInsert) {
    const auto maker = lane.latest.find(outline_of(effect.row.locator, view_.locating_values()));
    if (maker != lane.latest.end() && lane.effects[maker->second].round == lane.round) ++lane.round;
  }
  if (effect.action != Action::kDelete)
    lane.latest[outline_of(effect.row.values, view_.new_values())] = lane.effects.size();
  effect.round = lane.round;
  lane.effects.push_back(effect);
}

// The result still expects what the earlier change did: a row, or none.
bool Planner::fold(Lane& lane, Effect& earlier, const Effect& later) {
  if (lane.table->reorder_policy != ReorderPolicy::kFold || earlier.changes_key || later.changes_key) return false;
  if (later.action == Action::kInsert && earlier.action == Action::kExpectAbsent) {
    earlier.action = Action::kInsert;
    earlier.row = later.row;
  } else if ((earlier.action != Action::kInsert && earlier.action != Action::kUpdate) ||
             (later.action != Action::kUpdate && later.action != Action::kDelete) ||
             !skip_state(lane, earlier, later)) {
    return false;
  } else if (later.action == Action::kDelete) {
    earlier.action = earlier.action == Action::kInsert ? Action::kExpectAbsent : Action::kDelete;
  } else if (const Bytes before = std::exchange(earlier.row.values, later.row.values); later.lacks_values) {
    lane.skipped.push_back({before, earlier.skipped});
  }
  const bool borrows = later.action == Action::kUpdate && later.lacks_values;
  earlier.skipped = borrows ? static_cast<std::uint32_t>(lane.skipped.size()) : 0;
  earlier.lacks_values = later.lacks_values;
  return true;
}

// False if the row has to be written as `earlier` leaves it. `later` is the change in hand.
bool Planner::skip_state(Lane& lane, Effect& earlier, const Effect& later) {
  const TargetTable& table = *lane.table;
  const bool deletes = later.action == Action::kDelete;
  if (deletes && earlier.action == Action::kInsert && table.may_refuse_inserts) return false;
  const bool may_hand_on = !deletes && earlier.action == Action::kUpdate && !table.in_other_unique.empty();
  if (table.tested.empty() && !may_hand_on) return true;
  split_image(earlier.row.values, table.source->columns.size(), values_);
  if (may_hand_on && any_differs(table.in_other_unique, values_, view_.new_values())) return false;
  if (deletes ? table.tested.empty() : !any_differs(table.tested, values_, view_.new_values())) return true;
  if (!has_all(table.tested, values_) && earlier.skipped != 0) fill_in(lane, earlier);
  if (!has_all(table.tested, values_)) return false;
  lane.to_be_tested.push_back(earlier.row);
  return true;
}

// It also leaves the row's values in `values_`.
void Planner::fill_in(const Lane& lane, Effect& effect) {
  split_image(effect.row.values, lane.table->source->columns.size(), values_);
  while (effect.skipped != 0 && effect.lacks_values) {
    const SkippedState& state = lane.skipped[effect.skipped - 1];
    ImageReader earlier{state.values};
    for (Value& value : values_) {
      if (const Value older = earlier.next(); !value.known()) value = older;
    }
    effect.lacks_values = !std::ranges::all_of(values_, &Value::known);
    effect.skipped = state.before;
  }
  effect.skipped = 0;
  scratch_.reset(kMiB);
  for (const Value& value : values_) put_value(scratch_, value);
  effect.row.values = keep(scratch_.view());
}

Bytes Planner::key_of(const TargetTable& table, const std::vector<Value>& values) {
  const auto is_number = [&](std::size_t column) { return table.source->columns[column].type == ValueType::kNumeric; };
  if (table.key.size() == 1 && !is_number(table.key.front())) return values[table.key.front()].bytes;
  scratch_.clear();
  for (const std::size_t column : table.key) {
    if (!is_number(column)) {
      put_value(scratch_, values[column]);
      continue;
    }
    const auto [size_and_sign, digits] = without_scale(values[column].bytes);
    scratch_.append(size_and_sign);
    scratch_.append(digits);
  }
  return keep(scratch_.view());
}

Bytes Planner::keep(Bytes bytes) {
  auto* copy = static_cast<char*>(plan_->kept.allocate(bytes.size() + 1, 1));
  return {copy, bytes.copy(copy, bytes.size())};
}

// Inserts stay in the source's order. The rest go in about the order of their keys, which is kind to the index. Those
// that lack the same values are put together.
void Planner::sort(Lane& lane) {
  const TargetTable& table = *lane.table;
  ranks_.clear();
  for (Effect& effect : lane.effects) {
    Rank& rank = ranks_.emplace_back(Rank{0, {}, ranks_.size()});
    if (lane.order == Order::kOfChanges) continue;
    if (effect.skipped != 0) fill_in(lane, effect);
    rank.kind = std::uint64_t{effect.round} << 32 | std::uint64_t{static_cast<std::uint8_t>(effect.action)} << 29;
    if (lane.order == Order::kOfUpdates && effect.action == Action::kUpdate) continue;
    std::uint32_t lacking = 0;
    if (effect.lacks_values) {
      split_image(effect.row.values, table.source->columns.size(), values_);
      for (const Value& value : values_) lacking = lacking * 31 + (value.known() ? 0 : 1);
    }
    rank.kind |= std::uint64_t{effect.changes_key} << 28 | (lacking & 0xFFF'FFFF);
    if (effect.action != Action::kInsert) rank.key_start = start_of(effect.key);
  }
  if (!std::ranges::is_sorted(ranks_)) std::ranges::sort(ranks_);
}

void Planner::close(Lane& lane) {
  if (lane.effects.empty()) return;
  TargetTable& table = *lane.table;
  std::vector<Step>& steps = plan_->steps;
  if (!lane.to_be_tested.empty())
    steps.push_back({Action::kExpectValid, &table, table.tested, std::exchange(lane.to_be_tested, {}), false});
  sort(lane);
  const Effect* previous = nullptr;
  for (const Rank& rank : ranks_) {
    const Effect& effect = lane.effects[rank.effect];
    const bool same_kind = previous != nullptr && previous->round == effect.round && previous->action == effect.action;
    if (!same_kind || previous->changes_key != effect.changes_key || previous->lacks_values || effect.lacks_values) {
      Columns columns;
      if (effect.action == Action::kInsert || effect.action == Action::kUpdate) {
        split_image(effect.row.values, table.source->columns.size(), values_);
        columns = columns_to_write(table, values_, effect.action == Action::kInsert || effect.changes_key);
      }
      if (!same_kind || columns != steps.back().columns) {
        steps.push_back({effect.action, &table, std::move(columns), {}, false});
      }
    }
    steps.back().rows.push_back(effect.row);
    previous = &effect;
  }
  // Clearing a map takes as long as it was ever large.
  if (lane.latest.size() < lane.latest.bucket_count() / 16) lane.latest = decltype(lane.latest){};
  lane.latest.clear();
  lane.effects.clear();
  lane.skipped.clear();
  lane.round = 0;
}

void Planner::close_all() {
  if (open_lanes_ == 0) return;
  for (std::size_t index = 0; index < open_lanes_; ++index) close(lanes_[index]);
  open_lanes_ = 0;
  lane_by_rows_.clear();
  taken_apart_.clear();
}

}  // namespace redogate::replicat
