#include "replicat/targets/postgres/search_path.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace redogate::replicat {
namespace {

// Each operator here has exactly the types of a built-in one, so that no look-alike can be chosen for it.
constexpr const char* kNarrowing = R"(
  WITH unsafe AS (SELECT ARRAY(SELECT nspname FROM pg_catalog.pg_namespace WHERE nspname = {0}
    UNION ALL SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = ANY (ARRAY(
      SELECT pronamespace FROM pg_catalog.pg_proc p WHERE oid >= '16384' AND pronamespace <> '11'
        AND NOT pg_catalog.pg_has_role(proowner, current_user, 'USAGE')
        AND EXISTS (SELECT FROM pg_catalog.pg_proc WHERE proname = p.proname AND pronamespace = '11' OFFSET 0)
      UNION SELECT oprnamespace FROM pg_catalog.pg_operator o
      WHERE oid >= '16384' AND oprnamespace <> '11' AND EXISTS (
        SELECT FROM pg_catalog.pg_proc WHERE oid = oprcode::pg_catalog.oid AND (
          NOT pg_catalog.pg_has_role(proowner, current_user, 'USAGE') OR
          NOT pg_catalog.pg_has_role(oprowner, current_user, 'USAGE')) OFFSET 0)
        AND EXISTS (SELECT FROM pg_catalog.pg_operator WHERE oprname = o.oprname AND oprnamespace = '11' OFFSET 0)))) schemas)
  SELECT pg_catalog.set_config('search_path', coalesce((
    SELECT pg_catalog.string_agg(pg_catalog.quote_ident(name), ', ' ORDER BY place)
    FROM pg_catalog.unnest(pg_catalog.current_schemas(false)) WITH ORDINALITY path (name, place)
    WHERE name <> ALL (schemas) AND NOT pg_catalog.starts_with(name, 'pg_temp')), ''), {1})
  FROM unsafe WHERE schemas OPERATOR(pg_catalog.&&) pg_catalog.current_schemas(false))";

constexpr const char* kIsBuiltInName = R"(
  SELECT FROM pg_catalog.pg_proc WHERE proname = $1 AND pronamespace = '11' UNION ALL
  SELECT FROM pg_catalog.pg_operator WHERE oprname = $1 AND oprnamespace = '11' LIMIT 1)";

}  // namespace

void keep_users_path(postgres::Connection& connection) {
  connection.execute(
      "SELECT pg_catalog.set_config('redogate.users_path', pg_catalog.current_setting('search_path'), false); " +
      narrowing_statement(false));
}

std::string narrowing_statement(bool is_local) { return fmt::format(fmt::runtime(kNarrowing), "''", is_local); }

void narrow_path_for(postgres::Connection& connection, const TableName& name) {
  if (connection.query_often(kIsBuiltInName, {name.table}).rows() > 0)
    connection.execute(fmt::format(fmt::runtime(kNarrowing), enclose(name.schema, '\''), false));
}

}  // namespace redogate::replicat
