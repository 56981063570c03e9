#include "replicat/apply/planner.h"

#include <algorithm>

#include "common/base/activity.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kMostIdleLanes = 8;

Action action_of(Operation operation) {
  return operation == Operation::kInsert   ? Action::kInsert
         : operation == Operation::kUpdate ? Action::kUpdate
                                           : Action::kDelete;
}

bool keeps_order(const TargetTable& table) { return table.reorder_policy >= ReorderPolicy::kKeepOrder; }

bool scans(const Step& step) { return step.table->is_searched_by_scan && step.action != Action::kInsert; }

std::uint64_t first_eight(Bytes key) {
  std::array<char, 8> start{};
  key.copy(start.data(), start.size());
  return swap_bytes(load<std::uint64_t>(start.data()));
}

}  // namespace

bool send_steps(StepTaker& target, std::span<const Step> steps) {
  const auto activity_of = [](const Step& step) {
    return scans(step) && !step.one_by_one ? Activity::kApplyByScan
           : step.one_by_one               ? Activity::kApplyRows
                                           : Activity::kApplySets;
  };
  while (!steps.empty()) {
    const Step& first = steps.front();
    const auto is_alike = [&](const Step& step) {
      return activity_of(step) == activity_of(first) &&
             (activity_of(step) != Activity::kApplyByScan || step.table == first.table);
    };
    const std::span alike{steps.begin(), std::ranges::find_if_not(steps, is_alike)};
    const ActivityScope scope{activity_of(first), scans(first) ? to_string(first.table->name) : ""};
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
    const Effect effect{action, view_.changes_key(), view_.lacks_values(), 0, {}, view_.row()};
    if (table.reorder_policy == ReorderPolicy::kKeepAllOrder || !makes_sets_) {
      close_all();
      const bool with_key = effect.action == Action::kInsert || effect.changes_key;
      Columns columns =
          change.operation == Operation::kDelete ? Columns{} : columns_to_write(table, view_.new_values(), with_key);
      plan.steps.push_back({effect.action, &table, std::move(columns), {effect.row}, true});
    } else if (keeps_order(table)) {
      add_in_order(lane_of(table), effect);
    } else {
      add_by_key(lane_of(table), effect);
    }
  }
  close_all();
  if (lanes_.size() > kMostIdleLanes) lanes_.resize(kMostIdleLanes);
  return possible;
}

Planner::Lane& Planner::lane_of(TargetTable& table) {
  const auto [entry, is_new] = lane_by_storage_.try_emplace(table.storage, open_lanes_);
  if (is_new) ++open_lanes_;
  if (open_lanes_ > lanes_.size()) lanes_.emplace_back();
  Lane& lane = lanes_[entry->second];
  if (lane.table != &table) close(lane);  // Another definition, or another source, of the same rows.
  lane.table = &table;
  return lane;
}

void Planner::add_by_key(Lane& lane, Effect effect) {
  const TargetTable& table = *lane.table;
  // True if the effect was folded into the latest on this key. Otherwise it becomes the latest, a round later.
  const auto follow = [&](Bytes key) {
    const auto [entry, is_new] = lane.latest.try_emplace(key, lane.effects.size());
    if (is_new) return false;
    Effect& earlier = lane.effects[entry->second];
    if (table.reorder_policy == ReorderPolicy::kFold && fold(table, earlier, effect)) return true;
    effect.round = std::max(effect.round, earlier.round + 1);
    entry->second = lane.effects.size();
    return false;
  };
  effect.key = key_of(table, view_.locating_values());
  if (follow(effect.key)) return;
  if (effect.changes_key) follow(key_of(table, view_.new_values()));
  lane.effects.push_back(effect);
}

// A statement cannot change a row twice. Keys that are equal with other bytes show as a miscount.
void Planner::add_in_order(Lane& lane, Effect effect) {
  const TargetTable& table = *lane.table;
  effect.round = lane.effects.empty() ? 0 : lane.effects.back().round;
  if (effect.action == Action::kUpdate) {
    const bool keyless = table.key.empty();
    const auto earlier = lane.latest.find(keyless ? effect.row.locator : key_of(table, view_.locating_values()));
    if (earlier != lane.latest.end() && lane.effects[earlier->second].round == effect.round) ++effect.round;
    lane.latest[keyless ? effect.row.values : key_of(table, view_.new_values())] = lane.effects.size();
  }
  lane.effects.push_back(effect);
}

// The result still expects what the earlier change did: a row, or none.
bool Planner::fold(const TargetTable& table, Effect& earlier, const Effect& later) {
  if (earlier.changes_key || later.changes_key) return false;
  // Filling in copies the earlier values, and an update that lacks a large one may come any number of times.
  if (later.lacks_values && earlier.row.values.size() > 2 * later.row.values.size()) return false;
  const bool row_exists = earlier.action == Action::kInsert || earlier.action == Action::kUpdate;
  if (later.action == Action::kUpdate && row_exists) {
    const Bytes before = std::exchange(earlier.row.values, later.row.values);
    earlier.lacks_values = false;
    if (later.lacks_values) earlier.row.values = fill_in(table, later.row.values, before, earlier.lacks_values);
  } else if (later.action == Action::kDelete && row_exists) {
    earlier.action = earlier.action == Action::kInsert ? Action::kExpectAbsent : Action::kDelete;
    earlier.lacks_values = false;
  } else if (later.action == Action::kInsert && earlier.action == Action::kExpectAbsent) {
    earlier.action = Action::kInsert;
    earlier.lacks_values = later.lacks_values;
    earlier.row = later.row;
  } else {
    return false;
  }
  return true;
}

Bytes Planner::key_of(const TargetTable& table, const std::vector<Value>& values) {
  if (table.key.size() == 1) return values[table.key.front()].bytes;
  scratch_.clear();
  for (const std::size_t column : table.key) put_value(scratch_, values[column]);
  return keep(scratch_.view());
}

Bytes Planner::fill_in(const TargetTable& table, Bytes later, Bytes earlier, bool& still_lacks) {
  ImageReader later_values{later};
  ImageReader earlier_values{earlier};
  scratch_.reset(kMiB);
  for (std::size_t column = 0; column < table.source->columns.size(); ++column) {
    const Value newer = later_values.next();
    const Value older = earlier_values.next();
    still_lacks = still_lacks || (!newer.known() && !older.known());
    put_value(scratch_, newer.known() ? newer : older);
  }
  return keep(scratch_.view());
}

Bytes Planner::keep(Bytes bytes) {
  auto* copy = static_cast<char*>(plan_->kept.allocate(bytes.size() + 1, 1));
  return {copy, bytes.copy(copy, bytes.size())};
}

// Inserts stay in the source's order. The rest go in about the order of their keys, which is kind to the index. Those
// that lack the same values are put together.
void Planner::sort(const Lane& lane) {
  const TargetTable& table = *lane.table;
  ranks_.clear();
  for (const Effect& effect : lane.effects) {
    Rank& rank = ranks_.emplace_back(Rank{0, 0, ranks_.size()});
    if (keeps_order(table)) continue;
    std::uint32_t lacking = 0;
    if (effect.lacks_values) {
      split_image(effect.row.values, table.source->columns.size(), values_);
      for (const Value& value : values_) lacking = lacking * 31 + (value.known() ? 0 : 1);
    }
    rank.kind = std::uint64_t{effect.round} << 32 | std::uint64_t{static_cast<std::uint8_t>(effect.action)} << 29 |
                std::uint64_t{effect.changes_key} << 28 | (lacking & 0xFFF'FFFF);
    if (effect.action != Action::kInsert) rank.key_start = first_eight(effect.key);
  }
  if (!std::ranges::is_sorted(ranks_)) std::ranges::sort(ranks_);
}

void Planner::close(Lane& lane) {
  if (lane.effects.empty()) return;
  TargetTable& table = *lane.table;
  std::vector<Step>& steps = plan_->steps;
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
}

void Planner::close_all() {
  if (open_lanes_ == 0) return;
  for (std::size_t index = 0; index < open_lanes_; ++index) close(lanes_[index]);
  open_lanes_ = 0;
  lane_by_storage_.clear();
}

}  // namespace redogate::replicat
