// The two databases of a comparison, and the rules between them. It keeps the tables' definitions as they were when it
// was made.
#pragma once

#include "admin/migration/comparison_options.h"
#include "admin/migration/pairing.h"
#include "replicat/apply/origin_guard.h"
#include "replicat/loads/loads.h"

namespace redogate::admin {

class Sides {
 public:
  Sides(const Pairing& of_pair, extract::SourceSnapshot& snapshot, const ComparisonOptions& asked);

  bool is_excluded(const TableName& name) const { return any_matches(options.excluded, name); }
  bool is_excluded(const TableDefinition& table) const;  // It or a table above it, by EXCLUDE.

  // Where TABLE and MAP send a table of the source, whatever the target has.
  std::vector<replicat::Destination> destinations_of(TableDefinition table) const;
  TableName target_name(const TableName& table) const;

  replicat::SqlSession& sql() const { return target->expect_sql(); }

  const Pairing& pair;
  extract::SourceSnapshot& source;
  const ComparisonOptions& options;
  const std::unique_ptr<replicat::Target> target;
  const ReplicatSettings settings;  // Without the feeds.
  const replicat::Loads loads;
  Statistics unused;
  replicat::CollisionSwitches switches;
  replicat::Router router;
  replicat::Notebook notebook;
  replicat::OriginGuard origins;
  std::unique_ptr<extract::TableReader> reader;
};

// Whether the parameters suggest that the target takes writes of its own, which a repair would undo.
bool looks_two_way(const Pairing& pair);

// Runs `work`. Returns why it failed, if that concerns only the object in hand, and throws otherwise.
std::optional<std::string> obstacle_to(const std::function<void()>& work);

}  // namespace redogate::admin
