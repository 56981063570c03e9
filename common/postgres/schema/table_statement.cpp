#include "common/postgres/schema/table_statement.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/postgres/schema/catalog_queries.h"
#include "common/postgres/schema/name_finder.h"

namespace redogate::postgres {
namespace {

struct TableColumn {
  std::string name;
  std::string type;
  std::string generation;
  std::string identity;
  std::string not_null;  // The clause, which from version 18 on may name a constraint.
  bool is_local = false;
  bool is_not_null_local = false;
  bool is_parent_not_null = false;
  bool has_parents_generation = false;
};

struct TableParts {
  std::string head;  // CREATE TABLE and the name.
  std::string name;
  std::string of_type;
  std::string parents;
  std::string bound;
  std::string ending;
  std::string inherited_checks;
  bool has_parents_order = false;
  bool can_run_code = false;
  bool has_parent_with_checks = false;
  std::vector<TableColumn> columns{};
};

const char* tables_query() {
  static const std::string query = fmt::format(R"(
    SELECT o.oid, CASE WHEN o.relkind = 'f' THEN 'CREATE FOREIGN TABLE ' WHEN o.relpersistence = 'u' THEN 'CREATE UNLOGGED TABLE '
                  ELSE 'CREATE TABLE ' END || o.oid::regclass,
      o.oid::regclass, nullif(o.reloftype, 0)::regtype,
      (SELECT string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = o.oid),
      pg_get_expr(o.relpartbound, o.oid),
      concat(CASE WHEN o.relkind = 'p' THEN ' PARTITION BY ' || pg_get_partkeydef(o.oid) END, {},
             (SELECT ' SERVER ' || quote_ident(srvname) || {} FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
              WHERE ftrelid = o.oid)),
      (SELECT string_agg(format('CONSTRAINT %I %s', conname, pg_get_constraintdef(oid)), ', ' ORDER BY conname)
       FROM pg_constraint WHERE conrelid = o.oid AND contype = 'c' AND NOT conislocal AND convalidated),
      (SELECT own[:cardinality(above)] = above FROM (SELECT
         ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = o.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
         ARRAY(SELECT attname FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent
               WHERE inhrelid = o.oid AND attnum > 0 AND NOT attisdropped
               GROUP BY attname ORDER BY min(inhseqno * 10000 + attnum))) names (own, above)),
      EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = o.oid AND partexprs IS NOT NULL)
        OR EXISTS (SELECT FROM pg_inherits JOIN pg_partitioned_table ON partrelid = inhparent WHERE inhrelid = o.oid AND (
          partexprs IS NOT NULL OR EXISTS (SELECT FROM pg_attribute JOIN pg_type y ON y.oid = atttypid
            WHERE attrelid = partrelid AND attnum = ANY (partattrs) AND y.oid >= 16384 AND typtype <> 'e'))),
      EXISTS (SELECT FROM pg_inherits JOIN pg_constraint ON conrelid = inhparent WHERE inhrelid = o.oid AND contype = 'c')
    FROM pg_class o WHERE o.oid = ANY ($1::oid[]))",
                                               kAccessMethodClause, options_clause("ftoptions"));
  return query.c_str();
}

const char* columns_query() {
  static const std::string query = fmt::format(R"(
    SELECT a.attrelid, quote_ident(a.attname), {},
      ' GENERATED ALWAYS AS (' || own.expression || CASE a.attgenerated WHEN 's' THEN ') STORED' ELSE ') VIRTUAL' END,
      (SELECT ' ' || {} FROM pg_depend JOIN pg_sequence ON seqrelid = objid WHERE a.attidentity <> ''
       AND refclassid = 1259 AND refobjid = a.attrelid AND refobjsubid = a.attnum AND classid = 1259 AND deptype = 'i'),
      CASE WHEN a.attnotnull AND k.convalidated IS NOT FALSE THEN concat(
        CASE WHEN k.conname::text <> format('%s_%s_not_null', o.relname, a.attname) THEN ' CONSTRAINT ' || quote_ident(k.conname) END,
        ' NOT NULL', CASE WHEN k.connoinherit THEN ' NO INHERIT' END) END,
      a.attislocal, coalesce(k.conislocal, above.not_null IS NOT TRUE), above.not_null AND NOT a.attnotnull,
      above.same_generation
    FROM pg_class o JOIN pg_attribute a ON a.attrelid = o.oid
      LEFT JOIN LATERAL (SELECT * FROM pg_constraint WHERE conrelid = o.oid AND contype = 'n' AND conkey[1] = a.attnum
                         AND a.attnotnull LIMIT 1) k ON true
      LEFT JOIN LATERAL (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
                         WHERE adrelid = o.oid AND adnum = a.attnum AND a.attgenerated <> '' LIMIT 1) own (expression) ON true,
      LATERAL (SELECT bool_or(p.attnotnull AND current_setting('server_version_num')::int < 180000),
                      bool_and(own.expression IS NOT DISTINCT FROM (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
                        WHERE adrelid = p.attrelid AND adnum = p.attnum AND p.attgenerated <> ''))
               FROM pg_inherits JOIN pg_attribute p ON p.attrelid = inhparent AND p.attname = a.attname
               WHERE inhrelid = o.oid) above (not_null, same_generation)
    WHERE o.oid = ANY ($1::oid[]) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attrelid, a.attnum)",
                                               kColumnType, identity_clause("a.attidentity"));
  return query.c_str();
}

std::string in_parentheses(const std::vector<std::string>& parts) { return " (" + join(parts, ", ") + ")"; }

std::string table_by_itself(const TableParts& table) {
  std::vector<std::string> parts;
  parts.reserve(table.columns.size() + 1);
  for (const TableColumn& column : table.columns)
    parts.push_back(column.name + " " + column.type + column.generation + column.identity + column.not_null);
  if (!table.inherited_checks.empty()) parts.push_back(table.inherited_checks);
  return table.head + in_parentheses(parts) + table.ending;
}

// For a table whose columns are given by a type or a partitioned table.
std::string column_options(const TableParts& table) {
  std::vector<std::string> parts;
  for (const TableColumn& column : table.columns) {
    if (column.is_not_null_local && !column.not_null.empty())
      parts.push_back(column.name + " WITH OPTIONS" + column.not_null);
  }
  return parts.empty() ? "" : in_parentheses(parts);
}

// INHERITS puts the parents' columns first. A table that has declared them all can keep its order by joining later.
std::string child_table(const TableParts& table) {
  if (!table.has_parents_order && !table.has_parent_with_checks &&
      std::ranges::all_of(table.columns, &TableColumn::is_local))
    return fmt::format("{}; ALTER TABLE {} INHERIT {}", table_by_itself(table), table.name,
                       join(split_sql_list(table.parents), ", INHERIT "));
  std::vector<std::string> parts;
  std::string afterwards;
  for (const TableColumn& column : table.columns) {
    const std::string not_null = column.is_not_null_local ? column.not_null : "";
    const std::string alter = "; ALTER TABLE ONLY " + table.name;
    if (column.is_local || (!column.has_parents_generation && !column.generation.empty())) {
      parts.push_back(fmt::format("{} {}{}{}{}", column.name, column.type,
                                  column.has_parents_generation ? "" : column.generation, column.identity, not_null));
    } else if (not_null == " NOT NULL") {
      afterwards += fmt::format("{} ALTER {} SET NOT NULL", alter, column.name);
    } else if (!not_null.empty()) {
      constexpr std::string_view kNoInherit = " NO INHERIT";
      const std::size_t cut = not_null.size() - (not_null.ends_with(kNoInherit) ? kNoInherit.size() : 0);
      parts.push_back(fmt::format("{} {}{}", not_null.substr(1, cut - 1), column.name, not_null.substr(cut)));
    }
    if (column.is_parent_not_null) afterwards += fmt::format("{} ALTER {} DROP NOT NULL", alter, column.name);
  }
  return table.head + in_parentheses(parts) + " INHERITS (" + table.parents + ")" + table.ending + afterwards;
}

std::string table_statement(const TableParts& table) {
  if (table.parents.empty() && table.of_type.empty()) return table_by_itself(table);
  if (table.parents.empty()) return table.head + " OF " + table.of_type + column_options(table) + table.ending;
  if (table.bound.empty()) return child_table(table);
  if (table.has_parents_order && std::ranges::all_of(table.columns, &TableColumn::has_parents_generation))
    return table.head + " PARTITION OF " + table.parents + column_options(table) + " " + table.bound + table.ending;
  return fmt::format("{}; ALTER TABLE {} ATTACH PARTITION {} {}", table_by_itself(table), table.parents, table.name,
                     table.bound);
}

std::string shape_of(const TableParts& table) {
  std::vector<std::string> columns;
  columns.reserve(table.columns.size());
  for (const TableColumn& column : table.columns) columns.push_back(column.name + " " + column.type);
  std::ranges::sort(columns);
  return fmt::format("{} ({}) {}{}", in_parentheses(columns), table.parents, table.bound, table.ending);
}

}  // namespace

std::string identity_clause(const std::string& attidentity) {
  return fmt::format(
      "format('GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)', CASE {} WHEN 'a' THEN 'ALWAYS' ELSE "
      "'BY DEFAULT' END, seqrelid::regclass, {})",
      attidentity, kSequenceParameters);
}

std::map<std::uint32_t, TableStatement> read_table_statements(Connection& connection, const std::string& ids) {
  std::map<std::int64_t, TableParts> tables;
  const Result heads = connection.query_often(tables_query(), {ids});
  for (int row = 0; row < heads.rows(); ++row) {
    tables[heads.integer(row, 0)] = {
        heads.text(row, 1), heads.text(row, 2), heads.text(row, 3),    heads.text(row, 4),    heads.text(row, 5),
        heads.text(row, 6), heads.text(row, 7), heads.boolean(row, 8), heads.boolean(row, 9), heads.boolean(row, 10)};
  }
  const Result columns = connection.query_often(columns_query(), {ids});
  for (int row = 0; row < columns.rows(); ++row) {
    TableParts& table = tables[columns.integer(row, 0)];
    table.columns.push_back({columns.text(row, 1), columns.text(row, 2), columns.text(row, 3), columns.text(row, 4),
                             columns.text(row, 5), columns.boolean(row, 6), columns.boolean(row, 7),
                             columns.boolean(row, 8), columns.boolean(row, 9)});
    table.can_run_code |= !columns.is_null(row, 3);
  }
  std::map<std::uint32_t, TableStatement> statements;
  for (const auto& [id, table] : tables) {
    statements[static_cast<std::uint32_t>(id)] = {table_statement(table),
                                                  table.parents.empty() ? "" : table_by_itself(table), shape_of(table),
                                                  table.can_run_code};
  }
  return statements;
}

}  // namespace redogate::postgres
