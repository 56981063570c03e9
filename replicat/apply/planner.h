// Folding: turns a run of changes into a few set statements for each table, its steps.
//
// How. Each table's changes go into a lane, and there into rounds. No key is twice in one round, so a round's rows may
// go in any order, and those with the same action and columns become one step. A row's next change goes into the next
// round, unless it can be folded into the row's last:
//
//   insert, update -> insert       update, update -> update
//   insert, delete -> absent       update, delete -> delete       absent, insert -> insert
//
// "Absent" writes nothing, and checks that the target has no such row. A change of key is never folded, and takes its
// turn on both keys. The table's ReorderPolicy says how much of this is allowed: where the order of rows matters, a
// round is the adjoining changes up to the first that comes back to a row; where a trigger fires, each change is a
// step, in its place among those of all tables.
//
// Why the result is right. Row-by-row apply defines it. A folded change still expects what the first of its changes
// did, a row or none, and leaves what the last did. Changes to different rows commute, as far as the policy says, and
// the target checks the row count of every step. So if all steps pass, each change would have passed by itself, with
// the same rows as the result. If one does not, the caller rolls back and applies the run row by row, where
// HANDLECOLLISIONS and REPERROR act. The planner never decides what a collision means.
//
// Constraints. A state that is skipped might have broken a check of the target's. So unless the next state has the same
// values in the columns that are checked, one more step has the target test it. Other unique indexes than the key's
// allow folding if the source has them too, and so has checked every state. Rows may then hand a value on, which needs
// an order: deletes only free values, and go first; inserts take their final values, and go last; updates stay in the
// source's order, and are folded only while they leave those columns alone.
//
// Crashes. A plan exists only in memory, and all its steps run in the target transaction that moves the checkpoint. A
// crash before that commit leaves nothing, and the next run plans anew, perhaps with other groups. No reader of the
// target sees a state between two steps.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <memory_resource>

#include <boost/unordered/unordered_flat_set.hpp>
#include "replicat/apply/batch.h"
#include "replicat/apply/change_view.h"

namespace redogate::replicat {

using Items = std::vector<std::uint32_t>;  // Places in a batch, ascending.

// It borrows from its batch.
struct Plan {
  std::vector<Step> steps;
  std::pmr::monotonic_buffer_resource kept;
};

// As apply_steps(), with the time accounted for.
bool send_steps(StepTaker& target, std::span<const Step> steps);

class Planner {
 public:
  explicit Planner(bool makes_sets = true) : makes_sets_{makes_sets} {}

  // For items that are no truncates. False if one of them cannot be applied.
  bool plan(const Batch& batch, const Items& items, Plan& plan);

 private:
  // The net effect of one or more changes to a row.
  struct Effect {
    Action action;
    bool changes_key;
    bool lacks_values;
    std::uint32_t round;
    std::uint32_t skipped;  // The state that its lacking values are to come from, counted from 1.
    Bytes key;
    Row row;
  };
  struct SkippedState {
    Bytes values;
    std::uint32_t before;
  };
  enum class Order : std::uint8_t { kNone, kOfUpdates, kOfKinds, kOfChanges };  // That is kept among different rows.
  // The effects on one table that have not become steps yet.
  struct Lane {
    TargetTable* table = nullptr;
    Order order = Order::kNone;
    std::uint32_t round = 0;       // The present one, where some order is kept.
    std::set<std::size_t> lacked;  // The columns that some change of a table with no key has had no value for.
    std::vector<Effect> effects;
    std::vector<SkippedState> skipped;
    std::vector<Row> to_be_tested;
    boost::unordered_flat_map<Bytes, std::size_t, std::hash<Bytes>> latest;  // By key.
  };

  // An effect's place among those of its lane.
  struct Rank {
    std::uint64_t kind;
    std::array<std::uint64_t, 2> key_start;
    std::size_t effect;

    friend auto operator<=>(const Rank&, const Rank&) = default;
  };

  Lane& lane_of(TargetTable& table, Order order);
  void add_by_key(Lane& lane, Effect effect);
  void add_in_turn(Lane& lane, Effect effect);
  void add_by_kind(Lane& lane, Effect effect);
  void add_in_order(Lane& lane, Effect effect);
  bool fold(Lane& lane, Effect& earlier, const Effect& later);
  bool skip_state(Lane& lane, Effect& earlier, const Effect& later);
  void fill_in(const Lane& lane, Effect& effect);
  Bytes key_of(const TargetTable& table, const std::vector<Value>& values);
  Bytes keep(Bytes bytes);
  void sort(Lane& lane);
  void close(Lane& lane);
  void close_all();

  bool makes_sets_;
  Plan* plan_ = nullptr;
  std::vector<Rank> ranks_;
  std::vector<Lane> lanes_;  // The first `open_lanes_` are in use; the others keep their memory for later.
  std::size_t open_lanes_ = 0;
  boost::unordered_flat_map<std::uint64_t, std::size_t> lane_by_rows_;  // By storage or partition.
  boost::unordered_flat_set<std::uint64_t> taken_apart_;                // The storage of the partitions among those.
  ChangeView view_;
  std::vector<Value> values_;
  ByteBuffer scratch_;
};

}  // namespace redogate::replicat
