// Groups source transactions into target transactions, and applies each on the fast path or else row by row.
//
// A group is the whole transactions that fit one batch. A larger transaction is a group by itself, and goes to the
// target a batch at a time, with a savepoint before each. So does one with DDL or large objects.
#pragma once

#include <functional>

#include "replicat/apply/ddl_applier.h"
#include "replicat/apply/object_applier.h"
#include "replicat/apply/planner.h"
#include "replicat/apply/row_applier.h"

namespace redogate::replicat {

class Applier {
 public:
  struct Surroundings {
    const ReplicatSettings& settings;
    const CollisionSwitches& switches;
    Target& target;
    DiscardFile& discards;
    Statistics& statistics;
    Path trail;
    DdlSettings ddl{};
    bool large_objects = true;
    const Signal* stop = nullptr;
  };
  // The last transaction that the target has.
  struct Applied {
    Csn csn;
    Timestamp commit_time{};
    TrailPosition position{};
  };

  Applier(const Surroundings& surroundings, Csn checkpoint);

  // A change that cannot be applied throws an Error, once the transactions before its own are committed.
  // After any exception this object is of no further use.
  void begin(const Transaction& transaction) { batch_.begin(transaction); }
  void add(const Change& change, const TablePointer& table, TrailPosition position);
  void add(const ObjectChange& change, TrailPosition position);
  void commit(TrailPosition position);
  void flush();    // Commits the whole transactions that are waiting.
  void abandon();  // Forgets the open transaction, and undoes what the target has of it.

  Router& router() { return router_; }
  const Applied& applied() const { return applied_; }
  bool is_idle() const { return batch_.whole_transactions() == 0 && !batch_.has_open_transaction(); }
  bool is_streaming() const { return streaming_; }
  std::uint64_t fallbacks() const { return fallbacks_; }  // Batches that the fast path gave up on.

 private:
  void ignore(Route& route, const Change& change);
  void stream();
  void catch_up_with_open_transaction();
  void set_counts_aside();
  void apply_group(std::size_t transactions);
  void apply_items(std::size_t end, const std::function<void()>& undo);
  bool try_fast_path(std::size_t end);
  void apply_row_by_row(std::size_t end);
  std::size_t end_of_run(std::size_t first, std::size_t end) const;
  void finish(const Batch::Source& last);
  void roll_back();
  void record_abend(const ChangeFailure& failure);

  const ReplicatSettings& settings_;
  Target& target_;
  DiscardFile& discards_;
  Router router_;
  Planner planner_;
  RowApplier rows_;
  Path trail_;
  DdlSettings ddl_settings_;
  DdlApplier ddl_;
  ObjectApplier objects_;
  bool large_objects_;
  Batch batch_;
  Applied applied_;
  bool streaming_ = false;  // The target has a transaction open, with the earlier batches of the one in hand.
  std::vector<Route*> counted_;
  std::vector<std::pair<Counts*, Counts>> counts_aside_;  // Of routes that DDL has outdated.
  std::uint64_t fallbacks_ = 0;
};

}  // namespace redogate::replicat
