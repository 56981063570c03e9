// Whoever ran a statement on the source had the rights that it needs, and ran its code with them. So nobody gains if
// the owner is lent a right that the statement itself is refused. A refusal inside a function that it calls earns
// nothing.
#include "replicat/targets/postgres/as_owner.h"

#include <fmt/core.h>

#include <set>

#include "common/base/text.h"
#include "common/change/table_definition.h"
#include "common/postgres/rights.h"
#include "replicat/targets/postgres/gate.h"
#include "replicat/targets/postgres/silence.h"

namespace redogate::replicat {
namespace {

// Returns the message if the statements themselves lack a right. A function of theirs would add to the error's context.
// A REFRESH sees what policies show its owner, as on the source, and is planned as any query is.
constexpr const char* kAttemptFunction = R"(
  CREATE FUNCTION pg_temp.redogate_attempt(statements text) RETURNS text LANGUAGE plpgsql SET row_security = on
  SET enable_seqscan = on SET enable_hashjoin = on SET enable_mergejoin = on SET plan_cache_mode = auto AS $$
  DECLARE here pg_catalog.text; there pg_catalog.text;
  BEGIN
    EXECUTE statements;
    RETURN NULL;
  EXCEPTION WHEN insufficient_privilege THEN
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    GET DIAGNOSTICS here = PG_CONTEXT;
    GET STACKED DIAGNOSTICS there = PG_EXCEPTION_CONTEXT;
    IF cardinality(string_to_array(there, chr(10))) > cardinality(string_to_array(here || chr(10) || statements, chr(10)))
    THEN RAISE; END IF;
    RETURN SQLERRM;
  END $$;
  GRANT EXECUTE ON FUNCTION pg_temp.redogate_attempt(text) TO PUBLIC;
  SELECT pg_catalog.set_config('redogate.has_attempt', 'on', false))";

// What role $1 lacks on objects that have one of the names $2, likeliest first: how to lend it, and how to take it
// back. A change of owner takes along the grants to the new owner, so those are given again. Its own objects come
// first, lest it earn a right on another's by naming one alike and revoking its own.
constexpr const char* kLoans = R"(
  WITH asked AS (SELECT oid who, quote_ident(rolname) role, $2::name[] names FROM pg_roles WHERE rolname = $1),
  lacked (name, home, owner, step, privilege, object) AS (
    SELECT nspname, oid, nspowner, step, privilege, format('SCHEMA %I', nspname)
    FROM asked, pg_namespace, (VALUES (1, 'USAGE'), (2, 'CREATE')) wanted (step, privilege)
    WHERE nspname = ANY (names) AND NOT has_schema_privilege(who, oid, privilege)
    UNION ALL SELECT typname, typnamespace, typowner, 3, 'USAGE', 'TYPE ' || oid::regtype FROM asked, pg_type
    WHERE typname = ANY (names) AND NOT has_type_privilege(who, oid, 'USAGE')
    UNION ALL SELECT proname, pronamespace, proowner, 4, 'EXECUTE', 'ROUTINE ' || oid::regprocedure FROM asked, pg_proc
    WHERE proname = ANY (names) AND pronamespace <> 'pg_catalog'::regnamespace
      AND NOT has_function_privilege(who, oid, 'EXECUTE')
    UNION ALL SELECT relname, relnamespace, relowner, 5, 'REFERENCES', 'TABLE ' || oid::regclass FROM asked, pg_class
    WHERE relname = ANY (names) AND relkind IN ('r', 'p') AND NOT has_table_privilege(who, oid, 'REFERENCES')
    UNION ALL SELECT relname, relnamespace, relowner, 5, 'USAGE', 'SEQUENCE ' || oid::regclass FROM asked, pg_class
    WHERE relname = ANY (names) AND CASE WHEN relkind = 'S' THEN NOT has_sequence_privilege(who, oid, 'USAGE') END
    UNION ALL SELECT spcname, 0, spcowner, 6, 'CREATE', format('TABLESPACE %I', spcname) FROM asked, pg_tablespace
    WHERE spcname = ANY (names) AND NOT has_tablespace_privilege(who, oid, 'CREATE')
    UNION ALL SELECT lanname, 0, lanowner, 6, 'USAGE', format('LANGUAGE %I', lanname) FROM asked, pg_language
    WHERE lanname = ANY (names) AND lanpltrusted AND NOT has_language_privilege(who, oid, 'USAGE')
    UNION ALL SELECT srvname, 0, srvowner, 6, 'USAGE', format('FOREIGN SERVER %I', srvname) FROM asked, pg_foreign_server
    WHERE srvname = ANY (names) AND NOT has_server_privilege(who, oid, 'USAGE')
    UNION ALL SELECT datname, 0, datdba, 6, 'CREATE', format('DATABASE %I', datname) FROM asked, pg_database
    WHERE datname = ANY (names) AND datname = current_database() AND NOT has_database_privilege(who, oid, 'CREATE')),
  loans (name, home, step, lend, take_back) AS (
    SELECT name, home, CASE WHEN owner = who THEN 0 ELSE step END,
           format('GRANT %s ON %s TO %s', privilege, object, role),
           format('REVOKE %s ON %s FROM %s', privilege, object, role) FROM asked, lacked
    UNION ALL SELECT relname, relnamespace, 7, format('ALTER TABLE %s OWNER TO %s', c.oid::regclass, role),
           format('ALTER TABLE %s OWNER TO %s', c.oid::regclass, relowner::regrole) || coalesce((
             SELECT string_agg(format('; GRANT %s %s ON %s TO %s %s', privilege_type, part, c.oid::regclass, role,
                                      CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), '')
             FROM (SELECT '', relacl UNION ALL SELECT format('(%I)', attname), attacl FROM pg_attribute
                   WHERE attrelid = c.oid AND NOT attisdropped) lists (part, list), aclexplode(list)
             WHERE grantee = who), '')
    FROM asked, pg_class c
    WHERE relname = ANY (names) AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND NOT pg_has_role(who, relowner, 'USAGE')
      AND relnamespace <> 'pg_catalog'::regnamespace
    UNION ALL SELECT typname, typnamespace, 8, format('ALTER TYPE %s OWNER TO %s', oid::regtype, role),
           format('ALTER TYPE %s OWNER TO %s', oid::regtype, typowner::regrole) FROM asked, pg_type
    WHERE typname = ANY (names) AND typtype = 'd' AND NOT pg_has_role(who, typowner, 'USAGE'))
  SELECT lend, take_back FROM asked, loans LEFT JOIN pg_namespace n ON n.oid = home
  ORDER BY step > 0, array_position(names, name), strpos($3, nspname::text) = 0, step)";

// A refusal has no field for its object. In any language, though, the name is some run of the message's words. Those
// that end last come first, and of them the longest.
std::string possible_names(std::string_view message) {
  constexpr std::size_t kLongestName = 63;
  const auto parts = [&](std::size_t at) { return std::string_view{" \".[("}.find(message[at]) != std::string::npos; };
  std::vector<std::string> names;
  for (std::size_t end = message.size(); end > 0; --end) {
    if (end < message.size() && !parts(end)) continue;
    for (std::size_t start = end > kLongestName ? end - kLongestName : 0; start < end; ++start) {
      if (start > 0 && !parts(start - 1)) continue;
      std::string& name = names.emplace_back("\"");
      for (const char c : message.substr(start, end - start)) name.append(c == '"' || c == '\\' ? "\\" : "") += c;
      name += '"';
    }
  }
  return "{" + join(names, ",") + "}";
}

// Returns how to take it back. Nothing is lent twice, as a GRANT that this role may not give only warns.
std::string lend_for(postgres::Connection& connection, const std::string& role, const std::string& refusal,
                     const std::string& statements, std::set<std::string>& lent) {
  connection.execute(kCatalogLock);
  const postgres::Result loans = connection.query_often(kLoans, {role, possible_names(refusal), statements});
  for (int row = 0; row < loans.rows(); ++row) {
    if (!lent.insert(loans.text(row, 0)).second) continue;
    connection.execute(loans.text(row, 0));
    return loans.text(row, 1);
  }
  throw postgres::SqlError{
      std::string{postgres::kNotPermitted},
      fmt::format("{}, as role {}, which owns the object{}", refusal, display_name(role),
                  loans.rows() == 0 ? "" : fmt::format(". This allows it: {};", loans.value(0, 0)))};
}

}  // namespace

void ensure_role(postgres::Connection& connection, const std::string& role) {
  const postgres::Result found = connection.query_often(
      "SELECT EXISTS (SELECT FROM pg_catalog.pg_roles WHERE rolname = $1), rolsuper, rolcreaterole "
      "FROM pg_catalog.pg_roles WHERE rolname = current_user",
      {role});
  if (found.boolean(0, 0)) return;
  connection.execute(kCatalogLock);
  if (connection.query("SELECT FROM pg_catalog.pg_roles WHERE rolname = $1", {role}).rows() > 0) return;
  const std::string creation = fmt::format("CREATE ROLE {} NOLOGIN", enclose(role, '"'));
  const std::string membership = fmt::format("GRANT {} TO {}", enclose(role, '"'), postgres::role_in_sql(connection));
  if (!found.boolean(0, 1) && !found.boolean(0, 2)) {
    throw postgres::SqlError{std::string{postgres::kNotPermitted},
                             fmt::format("the target has no role {}, and the replicat's role may not create it. This "
                                         "allows it: {}; {};",
                                         display_name(role), creation, membership)};
  }
  connection.execute(found.boolean(0, 1) ? creation : creation + "; " + membership);
}

void run_as_owner(postgres::Connection& connection, const std::string& role, const std::string& statements,
                  Lending lending) {
  ensure_role(connection, role);
  const postgres::Result standing = connection.query(
      fmt::format(
          "SELECT rolname = current_user, {}, pg_catalog.pg_has_role(oid, current_user, 'USAGE'), "
          "pg_catalog.current_setting('redogate.has_attempt', true) FROM pg_catalog.pg_roles WHERE rolname = $1",
          may_act_as(connection, "oid")),
      {role});
  const bool may_act = standing.boolean(0, 1);
  const bool has_our_rights = standing.boolean(0, 2);  // As a superuser has.
  if (standing.boolean(0, 0) || (!may_act && has_our_rights)) {
    connection.execute(statements);
    return;
  }
  if (!may_act) throw cannot_act_as(connection, role, "which owns the object");
  if (standing.value(0, 3) != "on") execute_unnoticed(connection, kAttemptFunction);

  std::set<std::string> lent;
  std::string taking_back;
  for (;;) {
    const postgres::Result refusal =
        query_in_gate(connection, role, "SELECT pg_temp.redogate_attempt($1[1])", {statements});
    if (refusal.is_null(0, 0)) break;
    if (lending == Lending::kNone) {
      throw postgres::SqlError{std::string{postgres::kNotPermitted},
                               fmt::format("{}, as role {}, which owns the object. Give it that right, or the "
                                           "memberships that it has on the source",
                                           refusal.text(0, 0), display_name(role))};
    }
    taking_back.insert(0, lend_for(connection, role, refusal.text(0, 0), statements, lent) + "; ");
  }
  if (!taking_back.empty()) connection.execute(taking_back);
}

}  // namespace redogate::replicat
