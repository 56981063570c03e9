#include "replicat/targets/postgres/emptying.h"

#include <fmt/core.h>

#include <map>

#include "common/base/text.h"

namespace redogate::replicat {
namespace {

using EmptiedTables = std::vector<const PostgresTable*>;

// TRUNCATE refuses a table that one outside the list refers to, even with foreign keys off. DELETE does not.
bool is_referred_to_from_outside(postgres::Connection& connection, const EmptiedTables& tables) {
  std::vector<std::string> oids;
  oids.reserve(tables.size());
  for (const PostgresTable* table : tables) oids.push_back(std::to_string(table->oid));
  return connection
             .query(
                 "WITH named AS (SELECT pg_catalog.unnest($1::pg_catalog.oid[]) oid), "
                 "emptied AS (SELECT oid FROM named UNION SELECT relid FROM named, pg_catalog.pg_partition_tree(oid)) "
                 "SELECT FROM pg_catalog.pg_constraint WHERE contype = 'f' AND confrelid IN (TABLE emptied) AND "
                 "conrelid NOT IN (TABLE emptied)",
                 {"{" + join(oids, ",") + "}"})
             .rows() > 0;
}

// The server rebuilds a table's indexes as its owner, so only a trigger can run with the rights of who truncates it.
bool truncation_runs_code(const PostgresTable* table) {
  return table->access.has_code && table->reorder_policy == ReorderPolicy::kKeepAllOrder;
}

void truncate_together(postgres::Connection& connection, const EmptiedTables& tables) {
  const auto with_code = std::ranges::find_if(tables, truncation_runs_code);
  TableAccess access = with_code == tables.end() ? TableAccess{} : (*with_code)->access;
  access.loans = access.silence = {};
  std::vector<std::string> names;
  names.reserve(tables.size());
  for (const PostgresTable* table : tables) {
    names.push_back(table->sql_name);
    access.loans.enclose_in(table->access.loans);
    access.silence.enclose_in(table->access.silence);
    if (!table->access.event_silence.empty()) access.event_silence = table->access.event_silence;
  }
  access.execute(connection, TableAccess::Use::kWrite, "TRUNCATE " + join(names, ", "));
}

}  // namespace

void remove_all_rows(postgres::Connection& connection, std::span<TargetTable* const> tables, bool may_delete) {
  const auto own = [](const TargetTable* table) { return static_cast<const PostgresTable*>(table); };
  const bool runs_code = std::ranges::any_of(tables, truncation_runs_code, own);
  std::map<std::string, EmptiedTables> by_owner;
  for (const TargetTable* table : tables) by_owner[runs_code ? own(table)->access.owner : ""].push_back(own(table));
  for (const auto& [owner, some] : by_owner) {
    if (!may_delete || !is_referred_to_from_outside(connection, some)) {
      truncate_together(connection, some);
      continue;
    }
    for (const PostgresTable* table : some)
      table->access.execute(connection, TableAccess::Use::kWrite, "DELETE FROM " + table->sql_name);
  }
}

}  // namespace redogate::replicat
