// Which tables an INSTANTIATE copies, where to, and which of those it has to create.
#pragma once

#include <deque>

#include "admin/migration/pairing.h"
#include "replicat/loads/loads.h"

namespace redogate::admin {

struct TableLoad {
  const extract::SourceTable* source;
  TablePointer in_trail;
  std::vector<replicat::Destination> destinations;
  bool is_resumed = false;           // An interrupted run has noted it.
  std::vector<TableName> created{};  // By this load or the one that it resumes; with the partitioned tables above.
};

// Tables that are loaded together, since they are partitions of one table or go to the same table of the target.
struct LoadUnit {
  std::vector<TableLoad> tables;
  std::vector<replicat::Route> existing;   // To the target tables that are there.
  std::set<TableName> extension_tables{};  // Those of them that get the rows of an extension's table.
};

// The tables whose shape on the target is older than the snapshot's.
struct AlteredTables {
  bool all = false;
  std::set<std::uint32_t> ids{};
  std::set<std::uint32_t> successors{};  // Have the name under which an interrupted run copied another table.

  bool contains(const extract::SourceTable& table) const;
};

struct LoadPlan {
  LoadPlan() = default;
  LoadPlan(const Pairing& pair, const extract::SourceSnapshot& source, const replicat::Loads& earlier,
           const std::vector<TablePattern>& patterns, replicat::Router& router, replicat::Target& target,
           const AlteredTables& altered = {});

  // Fills `existing`, and throws if a table does not fit. The routes to altered ones only serve to empty them.
  void bind(replicat::Router& router, replicat::Target& target, const AlteredTables& altered = {});

  std::set<std::uint32_t> ids() const;
  void for_each_load(const std::function<void(const TableLoad&)>& act) const;  // The unfinished too.

  std::vector<LoadUnit> units;
  std::vector<TableLoad> unfinished;  // Copied before, but their foreign keys are still to be made.
  bool resumes = false;
  bool is_whole = false;  // It copies all tables, or resumes a run that did.

 private:
  std::deque<TableDefinition> without_columns_;
};

void check_is_readable(const LoadUnit& unit, extract::TableReader& reader);

// Whether the target is to get the source's own table, rather than one with just the mapped columns and the key.
bool is_copied_faithfully(const TableLoad& load, const replicat::Destination& destination,
                          const replicat::Router& router);

}  // namespace redogate::admin
