#include "extract/sources/postgres_logical/server/catalog_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "common/base/text.h"
#include "extract/sources/postgres_logical/schema/edits.h"
#include "extract/sources/postgres_logical/schema/formulas.h"
#include "extract/sources/postgres_logical/server/catalog_sql.h"
#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"
#include "extract/sources/postgres_wal/dictionary/extensions.h"
#include "extract/sources/postgres_wal/dictionary/node_tree.h"
#include "extract/sources/postgres_wal/setup/catalog_snapshot.h"

namespace redogate::extract::logical {
namespace {

// The expression runs with our role's rights. So its table must be our own, or all of it built in ($3).
constexpr const char* kFormulaQuery = R"(
  SELECT pg_get_expr(adbin, adrelid), format_type(own.atttypid, own.atttypmod),
         (SELECT string_agg(format(', v%s::%s%s AS %I', place, format_type(atttypid, atttypmod),
                                   ' COLLATE ' || nullif(attcollation, 0)::regcollation, attname), '')
          FROM unnest($2::int2[]) WITH ORDINALITY AS input (number, place)
          JOIN pg_attribute ON attrelid = adrelid AND attnum = number)
  FROM pg_attrdef d JOIN pg_attribute own ON attrelid = adrelid AND attnum = adnum JOIN pg_class c ON c.oid = adrelid
  WHERE d.oid = $1 AND (pg_get_userbyid(relowner) = current_user OR $3))";

constexpr const char* kTriggerQuery = R"(
  SELECT c.oid, string_agg(e.xmin::text, ' ' ORDER BY e.oid)
  FROM pg_event_trigger e JOIN pg_proc f ON f.oid = evtfoid JOIN pg_namespace n ON n.oid = pronamespace
  JOIN pg_class c ON relnamespace = n.oid AND relname = 'log' AND relowner = evtowner
  WHERE nspname = $1 AND evtenabled = 'A' GROUP BY c.oid HAVING count(*) = 3)";

void copy_whole_rows(postgres::Connection& connection, Catalog catalog, Dictionary& dictionary) {
  const CatalogSql sql = catalog_sql(connection, catalog);
  const postgres::Result rows =
      connection.query(fmt::format("SELECT {} FROM {} WHERE {} {}", sql.fields, sql.rows, sql.condition, sql.grouping),
                       {}, postgres::ResultFormat::kBinary);
  std::vector<Value> fields;
  for (int row = 0; row < rows.rows(); ++row) {
    fields.clear();
    for (int column = 0; column < rows.columns(); ++column)
      fields.push_back(rows.is_null(row, column) ? Value{ValueState::kNull} : Value::of(rows.value(row, column)));
    if (const std::string image = catalog_row(catalog, fields); is_worth_keeping(catalog, image))
      dictionary.put(catalog, image);
  }
}

// Temporary and TOAST tables come and go with no effect on a target. The DDL trigger is none of the user's.
void leave_out_passing_objects(Dictionary& dictionary) {
  std::set<Oid> schemas;
  for (const auto& [key, row] : dictionary.rows(Catalog::kNamespace)) {
    const Bytes name = NamedRow{row}.name;
    if (name.starts_with("pg_temp") || name.starts_with("pg_toast") || name.starts_with(kDdlTriggerPrefix))
      schemas.insert(first_of_key(key));
  }
  Edits edits;
  for (const Oid schema : schemas) remove_rows_of(dictionary, schema, edits);
  for (const Catalog catalog : {Catalog::kClass, Catalog::kType, Catalog::kFunction, Catalog::kEventTrigger}) {
    for (const auto& [key, row] : dictionary.rows(catalog)) {
      const NamedRow object{row};
      if (catalog == Catalog::kEventTrigger ? object.name.starts_with(kDdlTriggerPrefix)
                                            : schemas.contains(object.schema))
        remove_rows_of(dictionary, object.oid, edits);
    }
  }
  for (const Edit& edit : edits) dictionary.remove(edit.catalog, edit.row);
}

std::optional<std::string> read_formula(postgres::Connection& connection, const Dictionary& dictionary,
                                        const GeneratedColumn& generated) {
  const auto& [column, expression] = generated;
  const std::vector<std::int16_t> named = columns_in_tree(expression.expression);
  std::vector<std::string> numbers;
  std::string arrays = "$1::text[]";
  std::string names = "v0";
  for (const std::int16_t number : std::set<std::int16_t>{named.begin(), named.end()}) {
    if (number <= 0) continue;
    numbers.push_back(std::to_string(number));
    arrays += fmt::format(", ${}::text[]", numbers.size() + 1);
    names += fmt::format(", v{}", numbers.size());
  }
  const postgres::Result found = connection.query(
      kFormulaQuery,
      {std::to_string(expression.oid), '{' + join(numbers, ",") + '}', generated.is_built_in() ? "t" : "f"});
  if (found.rows() == 0 || found.is_null(0, 0)) return std::nullopt;
  return fmt::format(
      "SELECT {} FROM (SELECT ({})::{} AS value FROM (SELECT {}::oid AS tableoid {} FROM unnest({}) AS texts ({})) AS "
      "inputs OFFSET 0) AS computed",
      comes_in_binary(dictionary, column.type) ? "value"
                                               : "CASE WHEN num_nulls(value) = 0 THEN format('%s', value) END",
      found.value(0, 0), found.value(0, 1), column.table, found.value(0, 2), arrays, names);
}

// Only what is built in keeps its name for sure.
void read_formulas(postgres::Connection& connection, const std::map<Oid, std::string>& known, Reading& reading) {
  for (const GeneratedColumn& generated : generated_columns(reading.dictionary)) {
    if (reading.publishing_of(generated.column.table).version.empty()) continue;
    const Oid oid = generated.formula.oid;
    const auto formula = known.contains(oid) && generated.is_built_in()
                             ? known.at(oid)
                             : read_formula(connection, reading.dictionary, generated);
    if (formula) reading.formulas[oid] = *formula;
  }
}

}  // namespace

// A row that DDL writes bears its transaction's id, and one that it removes changes the count.
std::string glance_sql(const postgres::Connection& connection) {
  std::vector<std::string> parts{"(SELECT sum(hashtext(oid || rolname)) FROM pg_roles)",
                                 "(SELECT sum(umid::int8) FROM pg_user_mappings)"};
  const auto add = [&](std::string_view catalog, std::string_view key) {
    parts.push_back(fmt::format("(SELECT count(*) || '/' || sum(hashtext(xmin::text)) FROM {} WHERE {} >= {})", catalog,
                                key, catalog == "pg_namespace" ? 0 : kFirstUserOid));
  };
  for (const Catalog catalog : kCatalogs) {
    if (is_read_by_sql(catalog) && catalog != Catalog::kRole && catalog != Catalog::kUserMapping)
      add(describe(catalog).name, catalog == Catalog::kConstraint ? "oid" : describe(catalog).fields()[0].name);
  }
  add("pg_publication", "oid");
  add("pg_publication_rel", "oid");
  if (connection.server_version() >= 150000) add("pg_publication_namespace", "oid");
  return fmt::format("SELECT pg_current_snapshot(), ARRAY[{}], EXISTS (SELECT FROM pg_largeobject_metadata)",
                     join(parts, "::text, "));
}

Glance glance_in(const postgres::Result& answer) {
  Glance glance{{.durable_at = {UINT64_MAX}}, answer.text(0, 1), answer.boolean(0, 2)};
  std::istringstream snapshot{answer.text(0, 0)};  // xmin:xmax:running,running
  std::uint64_t xid = 0;
  char mark = 0;
  snapshot >> xid >> mark >> glance.snapshot.next_xid;
  while (snapshot >> mark >> xid) glance.snapshot.running.push_back(xid);
  return glance;
}

Dictionary read_whole_dictionary(postgres::Connection& connection, const SourceIdentity& source) {
  Dictionary dictionary{source.wal_version(), connection.query("SHOW server_encoding").text(0, 0)};
  dictionary.serve_slot();
  copy_catalog(connection, Catalog::kCollation, dictionary);  // For its made-up rows.
  for (const Catalog catalog : kCatalogs) {
    if (is_read_by_sql(catalog)) copy_whole_rows(connection, catalog, dictionary);
  }
  leave_out_passing_objects(dictionary);
  return dictionary;
}

Reading read_catalogs(postgres::Connection& connection, const SourceIdentity& source, const OwnObjects& objects,
                      const std::map<Oid, std::string>& known) {
  Reading reading{read_whole_dictionary(connection, source)};
  const postgres::Result tables = connection.query(
      fmt::format("SELECT c.oid, version, is_listed, has_updates, {} FROM pg_class c LEFT JOIN LATERAL ({}) p ON true "
                  "WHERE c.oid >= {} AND relkind = 'r' AND relpersistence = 'p'",
                  has_identity_sql(), publishing_sql(connection, objects), kFirstUserOid));
  for (int row = 0; row < tables.rows(); ++row) {
    reading.tables[static_cast<Oid>(tables.integer(row, 0))] = {tables.text(row, 1), tables.boolean(row, 2),
                                                                tables.boolean(row, 3), tables.boolean(row, 4)};
  }
  if (const postgres::Result found = connection.query(kTriggerQuery, {objects.trigger_schema()}); found.rows() > 0) {
    const auto log = static_cast<Oid>(found.integer(0, 0));
    if (const std::string& version = reading.publishing_of(log).version; !version.empty())
      reading.trigger = {log, found.text(0, 1) + '/' + version};
  }
  reading.sends_generated =
      connection
          .query("SELECT bool_and(to_jsonb(p) ->> 'pubgencols' = 's') FROM pg_publication p WHERE pubname = $1",
                 {objects.publication()})
          .boolean(0, 0);
  if (!reading.sends_generated) read_formulas(connection, known, reading);
  return reading;
}

}  // namespace redogate::extract::logical
