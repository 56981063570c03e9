// Carries out the TRUNCATE of a source table, and spares the rows that came from elsewhere.
#pragma once

#include "replicat/apply/batch.h"
#include "replicat/apply/feeders.h"
#include "replicat/apply/origin_guard.h"

namespace redogate::replicat {

class Truncation {
 public:
  struct Obstacle {
    std::string cause;
    std::string next_step;
  };

  // `sources` are all the tables of the statement.
  Truncation(Target& target, Feeders& feeders, const OriginGuard& origins, std::set<TableName> sources)
      : target_{target}, feeders_{feeders}, origins_{origins}, sources_{std::move(sources)} {}

  // Both throw Refusal. After an obstacle the transaction is to be rolled back.
  std::optional<Obstacle> add(const Batch::Item& item);
  std::optional<Obstacle> finish();

 private:
  std::optional<Obstacle> unrecorded_rows(const Batch::Item& item) const;
  std::vector<Feeders::Other> others(const Batch::Item& item) const;
  Obstacle obstacle_of(const Route& route, const Feeders::Other& other) const;
  std::optional<bool> holds_only_share(const Route& route, const Columns& columns) const;
  bool delete_share(const Route& route, const Columns& columns) const;

  Target& target_;
  Feeders& feeders_;
  const OriginGuard& origins_;
  std::set<TableName> sources_;
  std::vector<const Batch::Item*> whole_;  // Of the tables that are emptied.
};

}  // namespace redogate::replicat
