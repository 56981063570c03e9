#include "replicat/targets/postgres/objects.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include "common/base/text.h"
#include "common/postgres/tables.h"
#include "replicat/targets/postgres/as_owner.h"
#include "replicat/targets/postgres/definitions.h"
#include "replicat/targets/postgres/role_rename.h"
#include "replicat/targets/postgres/table_access.h"
#include "replicat/targets/postgres/users_code.h"

namespace redogate::replicat {
namespace {

// No such schema, column, object, function or table; or something of another kind has the name.
constexpr std::array kAbsenceErrors{"3F000", "42703", "42704", "42883", "42P01", "42809"};
constexpr std::array kPresenceErrors{"42710", "42P06", "42P07"};

// A column's own sequence comes before one that merely has the name. From version 18 on, one that the role may not read
// looks unused, and would be moved back; currval() is there to fail for want of that right.
constexpr const char* kSequenceQuery = R"(
  SELECT CASE WHEN NOT pg_catalog.has_sequence_privilege(seqrelid, 'SELECT, USAGE') THEN pg_catalog.currval(seqrelid)
              WHEN $6::bool OR sign(seqincrement) * ($4::numeric - coalesce(pg_catalog.pg_sequence_last_value(seqrelid), $4::numeric - seqincrement)) > 0
              THEN pg_catalog.setval(seqrelid, $4::int8, $5::bool) END
  FROM pg_catalog.pg_sequence
  WHERE seqrelid = coalesce(
    (SELECT min(objid) FROM pg_catalog.pg_depend JOIN pg_catalog.pg_sequence ON seqrelid = objid
     JOIN pg_catalog.pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
     WHERE classid = 'pg_catalog.pg_class'::regclass AND refclassid = classid AND refobjid = pg_catalog.to_regclass($2)
       AND lower(attname) = lower($3) HAVING count(*) = 1),
    pg_catalog.to_regclass($1)))";

// A default depends on the sequence, and so does a domain with such a default. A column depends on its domain.
constexpr const char* kSequenceUsersQuery = R"(
  SELECT DISTINCT nspname, relname
  FROM pg_catalog.pg_depend d, LATERAL (
         SELECT adrelid FROM pg_catalog.pg_attrdef WHERE tableoid = d.classid AND oid = d.objid UNION ALL
         SELECT objid FROM pg_catalog.pg_depend WHERE d.classid = '1247' AND refclassid = '1247' AND refobjid = d.objid
           AND classid = '1259') used (id),
       LATERAL (SELECT id UNION SELECT relid::pg_catalog.oid FROM pg_catalog.pg_partition_ancestors(id)) above (member),
       pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
  WHERE d.refclassid = '1259' AND c.oid = member AND d.refobjid = (
    SELECT s.oid FROM pg_catalog.pg_class s JOIN pg_catalog.pg_namespace home ON home.oid = s.relnamespace
    WHERE home.nspname = $1 AND s.relname = $2 AND s.relkind = 'S'))";

bool has_parent(postgres::Connection& connection, const TableName& table) {
  return connection
             .query_often(
                 "SELECT FROM pg_catalog.pg_class WHERE oid = pg_catalog.to_regclass($1) AND "
                 "(reloftype <> 0 OR EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhrelid = oid))",
                 {postgres::quoted_name(table)})
             .rows() > 0;
}

// One of that name on another table is the target's own. While tables trade names, theirs says nothing.
bool has_index(postgres::Connection& connection, const MappedDdl& ddl) {
  if (ddl.source.to.parked) return true;
  const std::string& name = ddl.source.effect == DdlEffect::kMove ? ddl.from.table : ddl.source.old_name;
  return connection
             .query_often(
                 "SELECT FROM pg_catalog.pg_index JOIN pg_catalog.pg_class ON oid = indexrelid "
                 "WHERE indrelid = pg_catalog.to_regclass($1) AND relname = $2",
                 {postgres::quoted_name(ddl.table), name})
             .rows() > 0;
}

// The server has named a partition's index by itself, perhaps with a name that the source will want. Empty if not.
std::string index_renaming(postgres::Connection& connection, const MappedDdl& ddl) {
  const postgres::Result found = connection.query_often(
      "SELECT relname FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_index ON indexrelid = inhrelid "
      "JOIN pg_catalog.pg_class ON oid = inhrelid WHERE inhparent = pg_catalog.to_regclass($1) AND indrelid = "
      "pg_catalog.to_regclass($2)",
      {postgres::quoted_name(ddl.from), postgres::quoted_name(ddl.table)});
  const TableName wanted{ddl.table.schema, ddl.source.new_name};
  if (found.rows() == 0 || kind_of_relation(connection, wanted) != 0) return "";
  return move_statement("INDEX", {wanted.schema, found.text(0, 0)}, wanted, 0);
}

// For a target that keeps an enum's values in a column of text. Empty for any other.
std::string relabelling(postgres::Connection& connection, const MappedDdl& ddl) {
  const std::string& column = ddl.source.table.columns.at(0).name;
  const postgres::Result found = connection.query_often(
      "SELECT FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid "
      "WHERE attrelid = pg_catalog.to_regclass($1) AND attname = $2 AND typcategory = 'S'",
      {postgres::quoted_name(ddl.table), column});
  if (found.rows() == 0) return "";
  if (!ddl.source.value || ddl.source.table.columns.front().shape.size() > 1) {
    throw Refusal{fmt::format("column {} of {} keeps these values as text, which would stay as it is",
                              display_name(column), to_string(ddl.table)),
                  false, Refusal::kNotSupported};
  }
  return fmt::format(R"(UPDATE ONLY {0} SET {1} = {2} WHERE {1} = {3} COLLATE "C")", postgres::quoted_name(ddl.table),
                     enclose(column, '"'), enclose(*ddl.source.value, '\''), enclose(ddl.source.old_name, '\''));
}

bool may_run_code(const Ddl& ddl) {
  if (ddl.effect == DdlEffect::kDetach) return true;
  if (ddl.verb == DdlVerb::kDrop || ddl.verb == DdlVerb::kRename) return false;
  if (ddl.effect == DdlEffect::kMove || ddl.effect == DdlEffect::kRenameColumn ||
      ddl.effect == DdlEffect::kDropColumn || ddl.effect == DdlEffect::kAllowNull)
    return false;
  return ddl.object_type != "SCHEMA" && ddl.object_type != "SEQUENCE";
}

bool is_enum(postgres::Connection& connection, const TableName& type) {
  return connection
             .query_often(
                 "SELECT FROM pg_catalog.pg_type JOIN pg_catalog.pg_namespace n ON n.oid = typnamespace "
                 "WHERE nspname = $1 AND typname = $2 AND typtype = 'e'",
                 {type.schema, type.table})
             .rows() > 0;
}

void run_statement(postgres::Connection& connection, const MappedDdl& ddl, const std::string& statement,
                   bool ignores_owners) {
  const Ddl& source = ddl.source;
  if (ignores_owners && may_run_code(source)) refuse_users_functions(connection, ddl);
  if (source.effect == DdlEffect::kRespell || source.effect == DdlEffect::kCascade) {
    access_to(connection, postgres::quoted_name(ddl.table)).execute(connection, TableAccess::Use::kWrite, statement);
  } else if (ignores_owners || source.owner.empty() || !may_run_code(source) ||
             (source.object_type == "TYPE" && !source.is_of_table() &&
              (source.verb == DdlVerb::kCreate || is_enum(connection, ddl.object)))) {
    connection.execute(statement);
  } else {
    run_as_owner(connection, source.owner, statement,
                 source.object_type == "MATERIALIZED VIEW" ? Lending::kNone : Lending::kWhatIsLacking);
  }
}

DdlOutcome define(postgres::Connection& connection, const MappedDdl& ddl, bool ignores_owners) {
  connection.execute("SAVEPOINT ddl");
  try {
    const DdlOutcome outcome = apply_definition(connection, ddl, ignores_owners);
    connection.execute("RELEASE ddl");
    return outcome;
  } catch (const postgres::SqlError&) {
    connection.execute("ROLLBACK TO ddl; RELEASE ddl");
    throw;
  }
}

}  // namespace

DdlOutcome run_ddl(postgres::Connection& connection, const MappedDdl& ddl, bool ignores_owners) {
  if (ddl.source.effect == DdlEffect::kDefine) return define(connection, ddl, ignores_owners);
  if (ddl.source.object_type == "ROLE") return rename_role(connection, ddl);
  std::string statement = ddl.statement;
  if (ddl.source.effect == DdlEffect::kRespell) statement = relabelling(connection, ddl);
  if (statement.empty()) return DdlOutcome::not_needed();
  if (ddl.source.follows_parent && ddl.source.effect != DdlEffect::kDropTable && has_parent(connection, ddl.table)) {
    statement = ddl.source.effect == DdlEffect::kCreateIndex ? index_renaming(connection, ddl) : "";
    if (statement.empty()) return DdlOutcome::not_needed("left to the table's parent");
  }
  if (ddl.source.object_type == "INDEX" && ddl.source.verb != DdlVerb::kCreate && !has_index(connection, ddl))
    return DdlOutcome::skipped("the target's table has no such index");
  if (!ddl.may_fail) {  // Also because a label can be used in the transaction that adds it only without a savepoint.
    run_statement(connection, ddl, statement, ignores_owners);
    return DdlOutcome::applied();
  }
  connection.execute("SAVEPOINT ddl");
  try {
    run_statement(connection, ddl, statement, ignores_owners);
    connection.execute("RELEASE ddl");
    return DdlOutcome::applied();
  } catch (const postgres::SqlError& error) {
    connection.execute("ROLLBACK TO ddl; RELEASE ddl");
    const DdlCondition condition = ddl.source.condition;
    if (condition == DdlCondition::kIfPresent && std::ranges::count(kAbsenceErrors, error.sqlstate()) != 0)
      return DdlOutcome::skipped("the target lacks the object");
    if (condition == DdlCondition::kIfMissing && std::ranges::count(kPresenceErrors, error.sqlstate()) != 0)
      return DdlOutcome::skipped("the target has the object");
    throw;
  }
}

bool refresh_materialized_view(postgres::Connection& connection, const TableName& name, bool with_data,
                               bool ignores_owners) {
  if (ignores_owners && with_data) refuse_users_functions_behind(connection, name);
  const postgres::Result owner = connection.query_often(
      "SELECT matviewowner FROM pg_catalog.pg_matviews WHERE schemaname = $1 AND matviewname = $2",
      {name.schema, name.table});
  if (owner.rows() == 0) return false;
  // The session's settings are for finding single rows.
  connection.execute("SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on; SET LOCAL enable_mergejoin = on");
  run_as_owner(
      connection, owner.text(0, 0),
      fmt::format("REFRESH MATERIALIZED VIEW {} WITH {}DATA", postgres::quoted_name(name), with_data ? "" : "NO "),
      Lending::kNone);
  return true;
}

bool set_sequence(postgres::Connection& connection, const SequenceValue& sequence, const TableName& name,
                  const TableName& owner) {
  const bool is_owned = !sequence.owner.columns.empty();
  const auto truth = [](bool value) { return value ? "true" : "false"; };
  return connection
             .query_often(kSequenceQuery,
                          {postgres::quoted_name(name), postgres::quoted_name(is_owned ? owner : name),
                           is_owned ? sequence.owner.columns.front().name : "", std::to_string(sequence.value),
                           truth(sequence.is_called), truth(sequence.restarts)})
             .rows() > 0;
}

std::vector<TableName> tables_using_sequence(postgres::Connection& connection, const TableName& sequence) {
  const postgres::Result found = connection.query_often(kSequenceUsersQuery, {sequence.schema, sequence.table});
  std::vector<TableName> tables;
  tables.reserve(static_cast<std::size_t>(found.rows()));
  for (int row = 0; row < found.rows(); ++row) tables.push_back({found.text(row, 0), found.text(row, 1)});
  return tables;
}

char kind_of_relation(postgres::Connection& connection, const TableName& name) {
  const postgres::Result found = connection.query_often(
      "SELECT relkind FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace "
      "WHERE nspname = $1 AND relname = $2",
      {name.schema, name.table});
  return found.rows() == 0 ? '\0' : found.value(0, 0).front();
}

}  // namespace redogate::replicat
