// SET ROLE is no boundary, since a function can reset it. A SECURITY DEFINER function forbids that, but what it calls
// can still change the session's settings, replace its prepared statements, or leave a held cursor or a deferred
// trigger for COMMIT to run. The server rules all of this out in one state, the "security-restricted operation" in
// which it evaluates an index's expressions: as the table's owner, and with every setting put back afterwards.
//
// So a role's gate is a temporary table that the role owns, with one row and an index on a function of ours, which runs
// the query. A BRIN index can be made to evaluate its expression again and again with no write to a catalog or the WAL.
// Query and answer pass through cursors. The role may do to its table what it likes: the index is known by its oid,
// which is kept in a setting, and our function opens the answer's cursor last, which fails if another has the name.
#include "replicat/targets/postgres/gate.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/change/table_definition.h"
#include "common/postgres/rights.h"

namespace redogate::replicat {
namespace {

// Temporary types, which the code can still make, would come first in a path that does not name their schema.
constexpr const char* kGateFunctions = R"(
  SELECT pg_catalog.set_config('search_path', pg_catalog.concat_ws(', ',
    nullif(nullif(pg_catalog.current_setting('search_path'), ''), '""'), 'pg_temp'), false);

  CREATE FUNCTION pg_temp.redogate_inside() RETURNS int LANGUAGE plpgsql AS $$
  DECLARE
    job refcursor := 'redogate_job'; reply refcursor := 'redogate_reply';
    who name; path text; query text; arguments text[]; answer text;
  BEGIN
    IF current_setting('redogate.in_gate', true) IS DISTINCT FROM 'on' THEN RETURN 0; END IF;
    FETCH job INTO who, path, query, arguments;
    IF who IS DISTINCT FROM current_user THEN
      RAISE 'the server does not run this as role %. Update it to its latest minor version', who;
    END IF;
    PERFORM set_config('search_path', path, true), set_config('redogate.in_gate', 'off', true);
    EXECUTE query INTO answer USING arguments;
    OPEN reply FOR SELECT answer;
    RETURN 0;
  END $$;

  CREATE FUNCTION pg_temp.redogate_key(int) RETURNS int IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
  AS 'BEGIN RETURN pg_temp.redogate_inside(); END';

  CREATE FUNCTION pg_temp.redogate_enter(who name, query text, arguments text[], path text) RETURNS text
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
  DECLARE
    job refcursor := 'redogate_job'; reply refcursor := 'redogate_reply';
    id oid := quote_ident(who)::regrole; answer text; name text;
    gate oid := nullif(current_setting('redogate.gate_' || id, true), '');
  BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = gate AND relowner = id) THEN
      name := 'redogate_gate_' || replace(gen_random_uuid()::text, '-', '');
      EXECUTE format('CREATE TEMP TABLE %1$s AS SELECT 0 n; CREATE INDEX %1$s_key ON pg_temp.%1$s '
                     'USING brin (pg_temp.redogate_key(n)); ALTER TABLE pg_temp.%1$s OWNER TO %2$I', name, who);
      gate := format('pg_temp.%s_key', name)::regclass;
      PERFORM set_config('redogate.gate_' || id, gate::text, false);
    END IF;
    OPEN job FOR SELECT who, path, query, arguments;
    PERFORM brin_desummarize_range(gate::regclass, 0::int8), set_config('redogate.in_gate', 'on', true);
    PERFORM brin_summarize_range(gate::regclass, 0::int8);
    PERFORM set_config('redogate.in_gate', 'off', true);
    FETCH reply INTO answer;
    CLOSE job;
    CLOSE reply;
    RETURN answer;
  END $$;

  GRANT EXECUTE ON FUNCTION pg_temp.redogate_inside(), pg_temp.redogate_key(int) TO PUBLIC;
  SELECT pg_catalog.set_config('redogate.has_gate', 'on', false))";

}  // namespace

void install_gate(postgres::Connection& connection) {
  if (connection.query_often("SELECT pg_catalog.current_setting('redogate.has_gate', true)").value(0, 0) != "on")
    connection.execute(kGateFunctions);
}

std::string gate_call(std::string_view role, std::string_view query, std::string_view arguments) {
  return fmt::format(
      "pg_temp.redogate_enter(({})::pg_catalog.name, ({})::pg_catalog.text, ({})::pg_catalog.text[], "
      "coalesce(pg_catalog.current_setting('redogate.users_path', true), pg_catalog.current_setting('search_path')))",
      role, query, arguments);
}

std::string may_act_as(const postgres::Connection& connection, std::string_view role_id) {
  return fmt::format("(pg_catalog.pg_has_role({0}, 'USAGE') AND pg_catalog.pg_has_role({0}, '{1}'))", role_id,
                     connection.server_version() >= 160000 ? "SET" : "MEMBER");
}

postgres::SqlError cannot_act_as(const postgres::Connection& connection, const std::string& role,
                                 std::string_view why) {
  return {std::string{postgres::kNotPermitted},
          fmt::format("the replicat's role must act as role {}, {}. This allows it: GRANT {} TO {}{};",
                      display_name(role), why, enclose(role, '"'), postgres::role_in_sql(connection),
                      connection.server_version() >= 160000 ? " WITH INHERIT TRUE, SET TRUE" : "")};
}

}  // namespace redogate::replicat
