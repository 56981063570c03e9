// CREATE TABLE, which the server has no function to write.
#pragma once

#include <map>

#include "common/postgres/connection.h"

namespace redogate::postgres {

struct TableStatement {
  std::string create;
  std::string without_parents{};  // For a partition or a child.
  std::string shape{};
  bool can_run_code = false;
};

// `ids` is an oid[] of tables and foreign tables. The search path must be empty.
std::map<std::uint32_t, TableStatement> read_table_statements(Connection& connection, const std::string& ids);

// Fragments for a row `a` of pg_attribute, a row `o` of pg_class, and a row of pg_sequence.
inline constexpr const char* kColumnType = R"(format_type(a.atttypid, a.atttypmod) || coalesce(
  (SELECT ' COLLATE ' || a.attcollation::regcollation FROM pg_type WHERE oid = a.atttypid AND typcollation <> a.attcollation), ''))";
inline constexpr const char* kAccessMethodClause =
    "coalesce((SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = o.relam AND amname <> 'heap'), '')";
inline constexpr const char* kSequenceParameters = R"(
  format('START WITH %s INCREMENT BY %s MINVALUE %s MAXVALUE %s CACHE %s %s', seqstart, seqincrement, seqmin, seqmax,
         seqcache, CASE WHEN seqcycle THEN 'CYCLE' ELSE 'NO CYCLE' END))";
std::string identity_clause(const std::string& attidentity);

}  // namespace redogate::postgres
