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
#include <libpq-fe.h>

#include "common/base/byte_reader.h"
#include "common/base/random_id.h"
#include "common/base/text.h"
#include "common/change/nested_text.h"
#include "common/change/table_definition.h"
#include "common/postgres/rights.h"
#include "replicat/targets/postgres/silence.h"

namespace redogate::replicat {
namespace {

// The server still lets the code make a temporary type, or rename its table. Either would hide a built-in name.
constexpr const char* kGateFunctions = R"(
  CREATE FUNCTION pg_temp.redogate_inside() RETURNS int LANGUAGE plpgsql AS $$
  DECLARE
    job refcursor := 'redogate_job'; reply refcursor := 'redogate_reply';
    who name; path text; form text; query text; arguments text[]; answer text[] := '{}'; r record; n int8 := 0;
  BEGIN
    IF current_setting('redogate.in_gate', true) IS DISTINCT FROM 'on' THEN RETURN 0; END IF;
    FETCH job INTO who, path, form, query, arguments;
    IF who IS DISTINCT FROM current_user THEN
      RAISE 'the server does not run this as role %. Update it to its latest minor version', who;
    END IF;
    PERFORM set_config('search_path', path, true), set_config('redogate.in_gate', 'off', true);
    IF form = 'count' THEN
      EXECUTE query USING arguments;
      GET DIAGNOSTICS n = ROW_COUNT;
      answer[1] := n;
    ELSE
      FOR r IN EXECUTE query USING arguments LOOP
        n := n + 1;
        answer[n] := CASE WHEN form = 'text' THEN r::text ELSE encode(record_send(r), 'hex') END;
      END LOOP;
    END IF;
    OPEN reply FOR SELECT answer;
    RETURN 0;
  END $$;

  CREATE FUNCTION pg_temp.redogate_key(int) RETURNS int IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
  AS 'BEGIN RETURN pg_temp.redogate_inside(); END';

  CREATE FUNCTION pg_temp.redogate_enter(who name, path text, form text, query text, arguments text[]) RETURNS text[]
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
  DECLARE
    job refcursor := 'redogate_job'; reply refcursor := 'redogate_reply'; answer text[];
    gate regclass := current_setting('redogate.gate_' || quote_ident(who)::regrole::oid)::oid;
  BEGIN
    OPEN job FOR SELECT who, path, form, query, arguments;
    PERFORM brin_desummarize_range(gate, 0::int8), set_config('redogate.in_gate', 'on', true);
    PERFORM brin_summarize_range(gate, 0::int8);
    PERFORM set_config('redogate.in_gate', 'off', true);
    IF EXISTS (SELECT FROM pg_depend WHERE refclassid = '2615' AND refobjid = pg_my_temp_schema() AND CASE classid
        WHEN '1247' THEN true
        WHEN '1259' THEN EXISTS (SELECT FROM pg_class WHERE oid = objid AND NOT starts_with(relname, 'redogate_')
                                 AND pg_get_userbyid(relowner) <> current_user) END) THEN
      RAISE insufficient_privilege USING MESSAGE = format('code of role %s has made a temporary type', who);
    END IF;
    FETCH reply INTO answer;
    CLOSE job;
    CLOSE reply;
    RETURN answer;
  END $$;

  GRANT EXECUTE ON FUNCTION pg_temp.redogate_inside(), pg_temp.redogate_key(int) TO PUBLIC;
  SELECT pg_catalog.set_config('redogate.has_gates', 'on', false);)";

constexpr const char* kGateQuery = R"(
  SELECT r.oid, pg_catalog.current_setting('redogate.has_gates', true), EXISTS (
           SELECT FROM pg_catalog.pg_class WHERE relowner = r.oid AND
             oid = nullif(pg_catalog.current_setting(pg_catalog.concat('redogate.gate_', r.oid), true), '')::pg_catalog.oid)
  FROM pg_catalog.pg_roles r WHERE rolname = $1)";

constexpr const char* kGateTable = R"(
  CREATE TEMP TABLE {0} AS SELECT 0 n;
  CREATE INDEX {0}_key ON pg_temp.{0} USING brin (pg_temp.redogate_key(n));
  ALTER TABLE pg_temp.{0} OWNER TO {1};
  SELECT pg_catalog.set_config('redogate.gate_{2}', pg_catalog.concat('pg_temp.{0}_key'::pg_catalog.regclass::pg_catalog.oid), false))";

// The role's code finds names as the user's path says, even where the session's own has been narrowed.
std::string gate_call(const std::string& role, std::string_view form, const std::string& statement,
                      const std::vector<std::string>& arguments) {
  return fmt::format(
      "pg_temp.redogate_enter({}::pg_catalog.name, coalesce(pg_catalog.current_setting('redogate.users_path', true), "
      "pg_catalog.current_setting('search_path')), '{}'::pg_catalog.text, {}::pg_catalog.text, "
      "ARRAY[{}]::pg_catalog.text[])",
      enclose(role, '\''), form, enclose(statement, '\''), join(arguments, ", "));
}

// A binary record has the number of its fields, and for each its type, its size and its bytes.
std::vector<NestedText::Part> fields_of_record(Bytes record, postgres::ResultFormat format) {
  if (format == postgres::ResultFormat::kText) return NestedText{TypeKind::kComposite, record}.parts;
  ByteReader reader{record};
  const auto word = [&] {
    std::uint32_t value = 0;
    for (const char byte : reader.take(4, "a record")) value = value << 8 | static_cast<std::uint8_t>(byte);
    return value;
  };
  std::vector<NestedText::Part> fields(word());
  for (NestedText::Part& field : fields) {
    word();
    if (const std::uint32_t size = word(); size != UINT32_MAX) field = reader.take(size, "a record's field");
  }
  return fields;
}

}  // namespace

void open_gate(postgres::Connection& connection, const std::string& role) {
  const postgres::Result found = connection.query_often(kGateQuery, {role});
  if (found.rows() == 0)
    throw Error{Code::kTargetBusy, fmt::format("role {} was dropped just now", display_name(role)), ""};
  if (found.boolean(0, 2)) return;
  execute_unnoticed(connection, (found.value(0, 1) == "on" ? "" : kGateFunctions) +
                                    fmt::format(fmt::runtime(kGateTable), fmt::format("redogate_gate_{}", random_id()),
                                                enclose(role, '"'), found.value(0, 0)));
}

std::string gate_parameter(std::size_t number) { return fmt::format("($1[{}])", number); }

std::string counted_in_gate(const std::string& role, const std::string& statement,
                            const std::vector<std::string>& arguments) {
  return fmt::format("SELECT FROM pg_catalog.generate_series(1, ({})[1]::pg_catalog.int8)",
                     gate_call(role, "count", statement, arguments));
}

std::string records_from_gate(const std::string& role, const std::string& statement,
                              const std::vector<std::string>& arguments, std::string_view select_list) {
  return fmt::format("SELECT {} FROM pg_catalog.unnest({}) r", select_list,
                     gate_call(role, "text", statement, arguments));
}

postgres::Result query_in_gate(postgres::Connection& connection, const std::string& role, const std::string& statement,
                               const std::vector<std::string>& parameters, postgres::ResultFormat format) {
  open_gate(connection, role);
  std::vector<std::string> arguments;
  arguments.reserve(parameters.size());
  while (arguments.size() < parameters.size())
    arguments.push_back(fmt::format("${}::pg_catalog.text", arguments.size() + 1));
  const postgres::Result records =
      connection.query(format == postgres::ResultFormat::kText
                           ? records_from_gate(role, statement, arguments, "r")
                           : fmt::format("SELECT pg_catalog.decode(r, 'hex') FROM pg_catalog.unnest({}) r",
                                         gate_call(role, "binary", statement, arguments)),
                       parameters, format);
  postgres::Result result{PQmakeEmptyPGresult(nullptr, PGRES_TUPLES_OK)};
  for (int row = 0; row < records.rows(); ++row) {
    std::vector<NestedText::Part> fields = fields_of_record(records.value(row, 0), format);
    if (fields.empty()) fields.emplace_back();  // A result has rows only if it has a column.
    std::vector<PGresAttDesc> columns(fields.size());
    if (row == 0) PQsetResultAttrs(result.native(), static_cast<int>(columns.size()), columns.data());
    int column = 0;
    for (NestedText::Part& field : fields) {
      const int size = field ? static_cast<int>(field->size()) : -1;
      invariant(PQsetvalue(result.native(), row, column++, field ? field->data() : nullptr, size) != 0,
                "a query's rows have the same columns");
    }
  }
  return result;
}

std::string may_act_as(const postgres::Connection& connection, std::string_view role_id) {
  return fmt::format("(pg_catalog.pg_has_role({0}, 'USAGE') AND pg_catalog.pg_has_role({0}, '{1}'))", role_id,
                     connection.server_version() >= 160000 ? "SET" : "MEMBER");
}

std::string has_our_rights(std::string_view role_id) {
  return fmt::format("pg_catalog.pg_has_role({}, current_user, 'USAGE')", role_id);
}

postgres::SqlError cannot_act_as(const postgres::Connection& connection, const std::string& role,
                                 std::string_view why) {
  return {std::string{postgres::kNotPermitted},
          fmt::format("the replicat's role must act as role {}, {}. This allows it: GRANT {} TO {}{};",
                      display_name(role), why, enclose(role, '"'), postgres::role_in_sql(connection),
                      connection.server_version() >= 160000 ? " WITH INHERIT TRUE, SET TRUE" : "")};
}

}  // namespace redogate::replicat
