#include "replicat/targets/postgres/table_access.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include "common/base/text.h"
#include "replicat/targets/postgres/gate.h"

namespace redogate::replicat {
namespace {

// The authors of the code that a statement on table $1 can run, but for the triggers and rules $2, and whether it is
// all in defaults. An expression counts too if it calls a function of the server's that can do harm, such as one that
// runs a query. The server records no dependency on those, so they are looked for in the expression's tree.
constexpr const char* kCodeQuery = R"(
  WITH RECURSIVE below (id) AS (
    SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = id),
  family AS (SELECT id, relowner owner, CASE current_setting('session_replication_role') WHEN 'replica' THEN '{A,R}'
                                        ELSE '{A,O}' END::"char"[] firing FROM below JOIN pg_class ON oid = id),
  parts (catalog, id, author, tree, is_default) AS (
    SELECT part.catalog, part.id, owner, tree, is_default FROM family f, LATERAL (
      SELECT 'pg_class'::regclass::oid, f.id, NULL::text, false
      UNION ALL SELECT 'pg_class'::regclass, partrelid, partexprs::text, false FROM pg_partitioned_table
        WHERE partrelid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_ancestors(f.id)))
      UNION ALL SELECT tableoid, oid, conbin::text, false FROM pg_constraint WHERE conrelid = f.id AND contype IN ('c', 'x')
      UNION ALL SELECT 'pg_class'::regclass, indexrelid, concat(indexprs, indpred), false FROM pg_index
        WHERE indrelid = f.id
      UNION ALL SELECT d.tableoid, d.oid, adbin::text, attgenerated = '' FROM pg_attrdef d
        JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE adrelid = f.id
      UNION ALL SELECT tableoid, oid, stxexprs::text, false FROM pg_statistic_ext WHERE stxrelid = f.id
      UNION ALL SELECT tableoid, oid, tgqual::text, false FROM pg_trigger
        WHERE tgrelid = f.id AND tgenabled = ANY (firing) AND oid <> ALL ($2::oid[])
      UNION ALL SELECT tableoid, oid, NULL::text, false FROM pg_rewrite
        WHERE ev_class = f.id AND ev_enabled = ANY (firing) AND oid <> ALL ($2::oid[])
    ) part (catalog, id, tree, is_default)),
  reached (catalog, id, is_default) AS (
    SELECT catalog, id, is_default FROM parts
    UNION SELECT next.catalog, next.id, is_default FROM reached r, LATERAL (
      SELECT refclassid, refobjid FROM pg_depend WHERE classid = r.catalog AND objid = r.id AND refclassid = ANY (
        '{pg_type, pg_proc, pg_operator, pg_opclass, pg_opfamily}'::regclass[]::oid[])
      UNION ALL SELECT more.* FROM pg_type t, LATERAL (
        SELECT 'pg_class'::regclass::oid, typrelid WHERE typrelid <> '0'
        UNION ALL SELECT tableoid, oid FROM pg_constraint WHERE contypid = t.oid
        UNION ALL SELECT 'pg_proc'::regclass, castfunc FROM pg_cast WHERE t.oid IN (castsource, casttarget)
        UNION ALL SELECT tableoid, oid FROM pg_opclass WHERE opcintype = t.oid AND opcdefault) more
        WHERE r.catalog = 'pg_type'::regclass::oid AND t.oid = r.id
      UNION ALL SELECT 'pg_proc'::regclass, amproc::oid FROM pg_amproc
        WHERE r.catalog = 'pg_opfamily'::regclass::oid AND amprocfamily = r.id
      UNION ALL SELECT 'pg_operator'::regclass, amopopr FROM pg_amop
        WHERE r.catalog = 'pg_opfamily'::regclass::oid AND amopfamily = r.id) next (catalog, id)),
  trees (author, tree, is_default) AS (
    SELECT author, tree, is_default FROM parts
    UNION ALL SELECT typowner, tree, is_default OR is_own_default FROM reached JOIN pg_type t ON t.oid = id, LATERAL (
      SELECT typdefaultbin::text, true UNION ALL SELECT conbin::text, false FROM pg_constraint WHERE contypid = t.oid
    ) own (tree, is_own_default) WHERE catalog = 'pg_type'::regclass::oid),
  code (author, is_default) AS (
    SELECT proowner, is_default FROM reached JOIN pg_proc p ON p.oid = id WHERE catalog = 'pg_proc'::regclass::oid
    UNION ALL SELECT author, false FROM parts WHERE catalog = 'pg_rewrite'::regclass::oid
    UNION ALL SELECT author, is_default FROM trees, regexp_matches(tree, ':funcid ([0-9]+)'::text, 'g'::text) call,
      LATERAL (SELECT * FROM pg_proc WHERE oid = call[1]::oid OFFSET 0) p
    WHERE NOT has_function_privilege(author, p.oid, 'EXECUTE'::text) OR CASE
      WHEN provolatile = 'i' THEN false
      WHEN p.oid >= '16384' THEN provolatile = 'v' AND probin IS NOT NULL
      ELSE proname <> ALL ('{nextval, now, clock_timestamp, statement_timestamp, transaction_timestamp, random, to_char,
                             gen_random_uuid, uuidv4, uuidv7, concat, concat_ws, format, array_to_string, to_json,
                             to_jsonb, json_build_object, jsonb_build_object, to_tsvector, txid_current,
                             pg_current_xact_id}')
           AND NOT EXISTS (SELECT FROM pg_cast WHERE castfunc = p.oid)
           AND NOT (provolatile = 's' AND EXISTS (
             SELECT FROM pg_type WHERE oid = ANY (proargtypes::oid[]) AND typcategory IN ('D', 'T'))) END)
  SELECT min(author), bool_and(is_default) FROM code WHERE NOT pg_has_role(author, current_user, 'USAGE'::text))";

// An owner can give itself any of this but the use of another's schema, which only lets it name what is in there.
constexpr const char* kOwnersLoans = R"(
  WITH RECURSIVE below (id) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = id),
  types (id) AS (SELECT atttypid FROM pg_attribute WHERE attrelid = $1::oid AND atttypid >= '16384'
                 UNION SELECT typbasetype FROM pg_type JOIN types ON oid = id),
  lacked (what) AS (
    SELECT format('USAGE ON SCHEMA %I'::text, nspname) FROM pg_namespace
    WHERE oid = ANY (ARRAY(SELECT relnamespace FROM pg_class WHERE oid = $1::oid
                           UNION SELECT typnamespace FROM types JOIN pg_type ON oid = id))
      AND NOT has_schema_privilege($2::name, oid, 'USAGE'::text)
    UNION ALL SELECT format('%s ON %s'::text, privilege, $3::text)
    FROM unnest('{SELECT, INSERT, UPDATE, DELETE, TRUNCATE}'::text[]) privilege
    WHERE NOT has_table_privilege($2::name, $1::oid, privilege))
  SELECT format('GRANT %s TO %I'::text, what, $2::name), format('REVOKE %s FROM %I'::text, what, $2::name), true FROM lacked
  UNION ALL SELECT format('ALTER TABLE ONLY %s NO FORCE ROW LEVEL SECURITY'::text, $3::text),
                   format('ALTER TABLE ONLY %s FORCE ROW LEVEL SECURITY'::text, $3::text), false
  FROM pg_class, pg_roles WHERE pg_class.oid = $1::oid AND relrowsecurity AND relforcerowsecurity
    AND rolname = $2::name AND NOT rolbypassrls)";

Bracket loans_to(postgres::Connection& connection, const std::string& role, const std::string& id,
                 const std::string& table) {
  const postgres::Result found = connection.query_often(kOwnersLoans, {id, role, table});
  Bracket loans;
  if (found.rows() > 0 && found.boolean(0, 2)) loans.before.emplace_back(kCatalogLock);
  for (int row = 0; row < found.rows(); ++row) loans.add(found.text(row, 0), found.text(row, 1));
  return loans;
}

// A temporary table is Redogate's own, but has the types of a user's. It is written as the author of their code.
void look_for_code(postgres::Connection& connection, const std::string& table, const std::string& silenced,
                   TableAccess& access) {
  static const std::string owner_query = fmt::format(
      "SELECT oid, relowner, pg_catalog.pg_get_userbyid(relowner), relpersistence = 't', {} FROM pg_catalog.pg_class "
      "WHERE oid = coalesce((SELECT c.oid FROM pg_catalog.parse_ident($1) part, pg_catalog.pg_class c JOIN "
      "pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE nspname = part[1]::pg_catalog.name AND "
      "c.relname = part[2]::pg_catalog.name), pg_catalog.to_regclass($1)::pg_catalog.oid)",  // That needs USAGE.
      has_our_rights("relowner"));
  const postgres::Result found = connection.query_often(owner_query.c_str(), {table});
  if (found.rows() == 0) return;
  access.owner = found.text(0, 2);
  const bool is_temporary = found.boolean(0, 3);
  if (found.boolean(0, 4) && !is_temporary) return;
  const postgres::Result code = connection.query_often(kCodeQuery, {found.text(0, 0), "{" + silenced + "}"});
  if (code.is_null(0, 0)) return;
  (code.boolean(0, 1) ? access.has_code_in_defaults : access.has_code) = true;
  const postgres::Result role =
      connection.query("SELECT pg_catalog.pg_get_userbyid($1), " + may_act_as(connection, "$1::pg_catalog.oid"),
                       {is_temporary ? code.text(0, 0) : found.text(0, 1)});
  access.owner = role.text(0, 0);
  if (!role.boolean(0, 1)) {
    access.refusal = cannot_act_as(connection, access.owner,
                                   fmt::format("since table {} has code that must not run with other rights", table));
  }
  access.loans = loans_to(connection, access.owner, found.text(0, 0), table);
}

}  // namespace

TableAccess access_to(postgres::Connection& connection, const std::string& table, Silence silence) {
  TableAccess access{.silence = std::move(silence.bracket)};
  look_for_code(connection, table, silence.ids, access);
  if (!access.loans.empty() || !access.silence.empty())
    access.event_silence = silence_of_all_event_triggers(connection);
  return access;
}

std::string TableAccess::parameter(Use use, std::size_t number) const {
  return is_gated(use) ? gate_parameter(number) : fmt::format("${}", number);
}

Bracket TableAccess::bracket(Use use) const {
  Bracket all = use == Use::kRead ? Bracket{} : silence;
  if (is_gated(use)) all.enclose_in(loans);
  if (!all.empty()) all.enclose_in(event_silence);
  return all;
}

void TableAccess::prepare(postgres::Connection& connection, Use use) const {
  if (!is_gated(use)) return;
  if (refusal) throw postgres::SqlError{*refusal};
  open_gate(connection, owner);
}

postgres::Result TableAccess::query(postgres::Connection& connection, Use use, const std::string& statement,
                                    const std::vector<std::string>& parameters, postgres::ResultFormat format) const {
  if (is_gated(use) && refusal) throw postgres::SqlError{*refusal};
  const Bracket around = bracket(use);
  // What is lent must never be committed.
  const bool begins = !around.empty() && PQtransactionStatus(connection.native()) == PQTRANS_IDLE;
  try {
    if (begins) connection.execute("BEGIN");
    around.open(connection);
    postgres::Result result = is_gated(use) ? query_in_gate(connection, owner, statement, parameters, format)
                                            : connection.query(statement, parameters, format);
    around.close(connection);
    if (begins) connection.execute("COMMIT");
    return result;
  } catch (const postgres::SqlError&) {
    if (begins) connection.execute("ROLLBACK");
    throw;
  }
}

void TableAccess::execute(postgres::Connection& connection, Use use, const std::string& statements) const {
  prepare(connection, use);
  const Bracket around = bracket(use);
  connection.execute(fmt::format("{}; {}; {}", join(around.before, "; "),
                                 is_gated(use) ? counted_in_gate(owner, statements) : statements,
                                 join(around.after, "; ")));
}

}  // namespace redogate::replicat
