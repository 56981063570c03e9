#include "replicat/targets/postgres/users_code.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "common/base/text.h"
#include "common/change/definition.h"
#include "common/postgres/rights.h"
#include "common/postgres/tables.h"

namespace redogate::replicat {
namespace {

// A default is not among them: the replicat gives every column its value.
constexpr auto kKindsThatRowsRun =
    std::to_array<std::string_view>({"TABLE", "CONSTRAINT", "INDEX", "STATISTICS", "MATERIALIZED VIEW"});

// A function that is neither built in nor an extension's: of this name, or behind the operator or the view that has it.
constexpr const char* kUsersFunction = R"(
  WITH RECURSIVE home AS (SELECT oid FROM pg_namespace WHERE nspname = $1), used (class, id) AS (
    SELECT tableoid, oid FROM pg_proc WHERE proname = $2 AND pronamespace = (TABLE home) AND NOT $3 UNION
    SELECT tableoid, oid FROM pg_operator WHERE oprname = $2 AND oprnamespace = (TABLE home) AND NOT $3 UNION
    SELECT tableoid, oid FROM pg_class WHERE relname = $2 AND relnamespace = (TABLE home) AND relkind IN ('v', 'm') AND $3 UNION
    SELECT next.* FROM used, LATERAL (
      SELECT refclassid, refobjid FROM pg_depend WHERE classid = class AND objid = id AND class <> 1259::oid UNION ALL
      SELECT w.tableoid, w.oid FROM pg_rewrite w JOIN pg_class v ON v.oid = ev_class
      WHERE class = 1259::oid AND ev_class = id AND relkind IN ('v', 'm') AND ev_type = '1') next)
  SELECT id::regprocedure FROM used WHERE class = 1255::oid AND id >= 16384::oid
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = class AND objid = id AND deptype = 'e') LIMIT 1)";

postgres::SqlError users_code_error(const std::string& what) {
  return {std::string{postgres::kNotPermitted},
          fmt::format("under IGNOREOWNERS, rows would run {} with the replicat's rights. If you trust it, create the "
                      "object on the target yourself; or else remove IGNOREOWNERS",
                      what)};
}

}  // namespace

bool is_run_by_rows(const Definition& definition) {
  return std::ranges::count(kKindsThatRowsRun, definition.kind) != 0;
}

void refuse_users_functions(postgres::Connection& connection, const MappedDdl& ddl) {
  const Definition* const definition = ddl.source.definition.get();
  if (definition != nullptr && !is_run_by_rows(*definition)) return;
  std::set<std::pair<TableName, bool>> asked;
  for (const SqlText::Piece& piece : (definition != nullptr ? definition->create : ddl.source.statement).pieces()) {
    const bool is_relation = piece.object.kind == ObjectName::Kind::kTable;
    if (piece.form == SqlText::Form::kText || (!is_relation && piece.object.kind != ObjectName::Kind::kOther)) continue;
    const TableName name = ddl.names ? ddl.names(piece.object) : piece.object.name;
    if (!asked.emplace(name, is_relation).second) continue;
    const postgres::Result found =
        connection.query_often(kUsersFunction, {name.schema, name.table, is_relation ? "t" : "f"});
    if (found.rows() > 0) throw users_code_error("function " + found.text(0, 0));
  }
}

void refuse_users_functions_behind(postgres::Connection& connection, const TableName& view) {
  const postgres::Result found = connection.query_often(kUsersFunction, {view.schema, view.table, "t"});
  if (found.rows() > 0) throw users_code_error("function " + found.text(0, 0));
}

// A trigger's function that runs as its owner would run as the replicat for the application too.
void refuse_firing_for_replicas(postgres::Connection& connection, const MappedDdl& ddl) {
  const Definition& definition = *ddl.source.definition;
  if (definition.kind != "TRIGGER" && definition.kind != "RULE") return;
  const postgres::Result found = connection.query_often(
      "SELECT FROM pg_trigger JOIN pg_proc f ON f.oid = tgfoid WHERE tgrelid = to_regclass($1)::oid AND tgname = $2 "
      "AND (tgenabled IN ('A', 'R') OR prosecdef) UNION ALL "
      "SELECT FROM pg_rewrite WHERE ev_class = to_regclass($1)::oid AND rulename = $2 AND ev_enabled IN ('A', 'R')",
      {postgres::quoted_name(ddl.table), definition.name.name.table});
  if (found.rows() > 0)
    throw users_code_error(to_lower(definition.kind) + " " + display_name(definition.name.name.table));
}

}  // namespace redogate::replicat
