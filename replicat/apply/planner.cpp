#include "replicat/apply/planner.h"

#include <algorithm>

namespace redogate::replicat {
namespace {

constexpr std::size_t kMostIdleLanes = 8;

Action action_of(Operation operation) {
  return operation == Operation::kInsert   ? Action::kInsert
         : operation == Operation::kUpdate ? Action::kUpdate
                                           : Action::kDelete;
}

bool keeps_order(const TargetTable& table) { return table.freedom >= Freedom::kKeepOrder; }

bool must_go_one_by_one(const TargetTable& table, Action action) {
  if (table.freedom == Freedom::kKeepAllOrder) return true;
  return keeps_order(table) && (action == Action::kUpdate || (action == Action::kDelete && !table.key_is_unique));
}

}  // namespace

const std::vector<Step>* Planner::plan(const Batch& batch, std::size_t first, std::size_t end) {
  steps_.clear();
  kept_.release();
  bool possible = true;
  for (std::size_t index = first; index < end && possible; ++index) {
    TargetTable& table = *batch.item(index).route->table;
    const Change change = batch.change(index);
    view_.split(table, change);
    possible = view_.can_locate();
    if (table.freedom == Freedom::kKeepAllOrder) close_all();
    Lane& lane = lane_of(table);
    const Effect effect{action_of(change.operation), view_.changes_key(), view_.lacks_values(), 0, {}, view_.row()};
    keeps_order(table) ? lane.effects.push_back(effect) : add_by_key(lane, effect);
    if (table.freedom == Freedom::kKeepAllOrder) close_all();
  }
  close_all();
  if (lanes_.size() > kMostIdleLanes) lanes_.resize(kMostIdleLanes);
  return possible ? &steps_ : nullptr;
}

Planner::Lane& Planner::lane_of(TargetTable& table) {
  const auto [entry, is_new] = lane_by_storage_.try_emplace(table.storage, open_lanes_);
  if (is_new && ++open_lanes_ > lanes_.size()) lanes_.emplace_back();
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
    if (table.freedom == Freedom::kFold && fold(table, earlier, effect)) return true;
    effect.round = std::max(effect.round, earlier.round + 1);
    entry->second = lane.effects.size();
    return false;
  };
  effect.key = key_of(table, view_.locating_values());
  if (follow(effect.key)) return;
  if (effect.changes_key) follow(key_of(table, view_.new_values()));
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
  auto* copy = static_cast<char*>(kept_.allocate(bytes.size() + 1, 1));
  return {copy, bytes.copy(copy, bytes.size())};
}

void Planner::close(Lane& lane) {
  if (lane.effects.empty()) return;
  TargetTable& table = *lane.table;
  if (!keeps_order(table)) {
    // Inserts stay in the source's order. The rest go in key order, which is kind to the index.
    const auto order = [](const Effect& effect) {
      return std::tuple{effect.round, effect.action, effect.changes_key, effect.lacks_values,
                        effect.action == Action::kInsert ? Bytes{} : effect.key};
    };
    if (!std::ranges::is_sorted(lane.effects, {}, order)) std::ranges::stable_sort(lane.effects, {}, order);
  }
  const Effect* previous = nullptr;
  for (const Effect& effect : lane.effects) {
    const bool same_kind = previous != nullptr && previous->round == effect.round && previous->action == effect.action;
    if (!same_kind || previous->changes_key != effect.changes_key || previous->lacks_values || effect.lacks_values) {
      Columns columns;
      if (effect.action == Action::kInsert || effect.action == Action::kUpdate) {
        split_image(effect.row.values, table.source->columns.size(), values_);
        columns = columns_to_write(table, values_, effect.action == Action::kInsert || effect.changes_key);
      }
      if (!same_kind || columns != steps_.back().columns) {
        steps_.push_back({effect.action, &table, std::move(columns), {}, must_go_one_by_one(table, effect.action)});
      }
    }
    steps_.back().rows.push_back(effect.row);
    previous = &effect;
  }
  // Clearing a map takes as long as it was ever large.
  if (lane.latest.size() < lane.latest.bucket_count() / 16) lane.latest = decltype(lane.latest){};
  lane.latest.clear();
  lane.effects.clear();
}

void Planner::close_all() {
  for (std::size_t index = 0; index < open_lanes_; ++index) close(lanes_[index]);
  open_lanes_ = 0;
  lane_by_storage_.clear();
}

}  // namespace redogate::replicat
