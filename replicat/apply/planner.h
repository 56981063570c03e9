// The fast path's plan: turns a run of changes into a few steps for each table, with the outcome of applying them one
// by one whenever every step finds what it expects.
//
// A table's changes are put into rounds. No key is twice in one round, so a round's rows may go in any order, and a
// row's next change either folds into its last or goes into the next round.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <memory_resource>

#include "replicat/apply/batch.h"
#include "replicat/apply/change_view.h"

namespace redogate::replicat {

class Planner {
 public:
  // For items that are no truncates. Null if one of them cannot be applied. The steps live until the next call.
  const std::vector<Step>* plan(const Batch& batch, std::size_t first, std::size_t end);

 private:
  // The net effect of one or more changes to a row.
  struct Effect {
    Action action;
    bool changes_key;
    bool lacks_values;
    std::uint32_t round;
    Bytes key;
    Row row;
  };
  // The effects on one table that have not become steps yet.
  struct Lane {
    TargetTable* table = nullptr;
    std::vector<Effect> effects;
    boost::unordered_flat_map<Bytes, std::size_t, std::hash<Bytes>> latest;  // By key.
  };

  Lane& lane_of(TargetTable& table);
  void add_by_key(Lane& lane, Effect effect);
  bool fold(const TargetTable& table, Effect& earlier, const Effect& later);
  Bytes key_of(const TargetTable& table, const std::vector<Value>& values);
  Bytes fill_in(const TargetTable& table, Bytes later, Bytes earlier, bool& still_lacks);
  Bytes keep(Bytes bytes);
  void close(Lane& lane);
  void close_all();

  std::vector<Step> steps_;
  std::vector<Lane> lanes_;  // The first `open_lanes_` are in use; the others keep their memory for later.
  std::size_t open_lanes_ = 0;
  boost::unordered_flat_map<std::uint64_t, std::size_t> lane_by_storage_;
  ChangeView view_;
  std::vector<Value> values_;
  ByteBuffer scratch_;
  std::pmr::monotonic_buffer_resource kept_;
};

}  // namespace redogate::replicat
