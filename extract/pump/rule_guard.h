// A pump has no dictionary, so it judges its TABLE statements by the trail: no column or row that they are to keep
// back may get through by a misspelt name, by their order, or by DDL that takes a table to another TABLE.
#pragma once

#include "common/change/object_change.h"
#include "common/daemon/daemon.h"

namespace redogate::extract {

class RuleGuard {
 public:
  // `number` is that of the remote trail among the pump's.
  RuleGuard(Daemon& daemon, Path local_trail, std::uint64_t trail_id, std::size_t number);

  // Both throw an Error. `passed` is the last transaction before the one in hand.
  void check_table(const TableDefinition& table, Csn passed);
  void check_ddl(const Ddl& ddl);

 private:
  const TableRule* rule_of(const TableDefinition& table) const;
  void check_later_rules(const TableRule& first, const TableDefinition& table) const;
  void check_column_names(const TableRule& rule, const TableDefinition& table, Csn passed);
  void check_keeps_clauses(const TableDefinition& before, const TableDefinition& after) const;
  void note_coming_renames(Csn passed);

  const Home& home_;
  const TableSelection& selection_;
  Path local_trail_;
  std::uint64_t trail_id_;
  std::size_t number_;
  std::set<std::string> renamed_columns_;  // Their old and new names.
};

}  // namespace redogate::extract
