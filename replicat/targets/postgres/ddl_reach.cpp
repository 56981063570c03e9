#include "replicat/targets/postgres/ddl_reach.h"

#include <algorithm>
#include <array>

namespace redogate::replicat {
namespace {

constexpr auto kRelationKinds =
    std::to_array<std::string_view>({"TABLE", "INDEX", "SEQUENCE", "VIEW", "MATERIALIZED VIEW", "FOREIGN TABLE"});

// The tables above and below it, with their default partitions. A foreign key is on record for the whole family at each
// of its ends. The last column says that a table's row type is in use, which could be anywhere.
constexpr const char* kReachedTablesQuery = R"(
  WITH RECURSIVE named (id) AS (
    SELECT coalesce((SELECT indrelid FROM pg_catalog.pg_index WHERE indexrelid = c.oid), c.oid)
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2),
  above (id) AS (TABLE named UNION SELECT inhparent FROM pg_catalog.pg_inherits JOIN above ON inhrelid = id),
  below (id) AS (TABLE named UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN below ON inhparent = id),
  line (id) AS (TABLE above UNION TABLE below),
  linked (id) AS (
    SELECT coalesce(pg_catalog.pg_partition_root(one_end)::pg_catalog.oid, one_end)
    FROM line, LATERAL (
           SELECT oid FROM pg_catalog.pg_constraint WHERE conrelid = id AND contype = 'f'
           UNION SELECT objid FROM pg_catalog.pg_depend WHERE refclassid = '1259' AND refobjid = id AND classid = '2606'
         ) near (key), LATERAL (
           SELECT pg_catalog.unnest(ARRAY[conrelid, confrelid]) FROM pg_catalog.pg_constraint
           WHERE oid = key AND contype = 'f') ends (one_end)
    UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN linked ON inhparent = id),
  reached (id) AS (TABLE line UNION TABLE linked
                   UNION SELECT partdefid FROM pg_catalog.pg_partitioned_table JOIN above ON partrelid = id)
  SELECT nspname, relname, id IN (TABLE below) AND EXISTS (
           SELECT FROM pg_catalog.pg_type t, pg_catalog.pg_depend
           WHERE t.oid = reltype AND refclassid = '1247' AND refobjid = ANY (ARRAY[t.oid, typarray]) AND deptype <> 'i'
             AND classid = ANY ('{1247, 1259}') OFFSET 0)
  FROM reached, LATERAL (SELECT * FROM pg_catalog.pg_class WHERE oid = id OFFSET 0) c,
       LATERAL (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = relnamespace OFFSET 0) n)";

// One with the name of a built-in function could be taken for that.
constexpr const char* kUsedRoutineQuery = R"(
  SELECT FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace
  WHERE proname = $2 AND (nspname = 'pg_catalog' OR nspname = $1 AND EXISTS (
    SELECT FROM pg_catalog.pg_depend WHERE refclassid = '1255' AND refobjid = p.oid OFFSET 0)) LIMIT 1)";

constexpr const char* kUsedTypeQuery = R"(
  SELECT FROM pg_catalog.pg_type t JOIN pg_catalog.pg_namespace n ON n.oid = typnamespace
  WHERE nspname = $1 AND typname = $2 AND (typtype = 'r' OR EXISTS (
    SELECT FROM pg_catalog.pg_depend
    WHERE refclassid = '1247' AND refobjid = ANY (ARRAY[t.oid, typarray]) AND deptype <> 'i' OFFSET 0)))";

}  // namespace

std::optional<std::set<TableName>> find_tables_reached_by(postgres::Connection& connection,
                                                          std::string_view object_type, const TableName& name) {
  const auto ask = [&](const char* query) { return connection.query_often(query, {name.schema, name.table}); };
  std::set<TableName> tables;
  if (std::ranges::count(kRelationKinds, object_type) != 0) {
    const postgres::Result found = ask(kReachedTablesQuery);
    for (int row = 0; row < found.rows(); ++row) {
      if (found.boolean(row, 2)) return std::nullopt;
      tables.insert({found.text(row, 0), found.text(row, 1)});
    }
    return tables;
  }
  const bool is_routine = object_type == "FUNCTION" || object_type == "PROCEDURE";
  if (!is_routine && object_type != "TYPE" && object_type != "DOMAIN") return std::nullopt;
  if (ask(is_routine ? kUsedRoutineQuery : kUsedTypeQuery).rows() > 0) return std::nullopt;
  return tables;
}

}  // namespace redogate::replicat
