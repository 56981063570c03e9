#include "extract/sources/postgres_wal/setup/catalog_snapshot.h"

#include <fmt/core.h>

#include <thread>

#include "common/base/text.h"
#include "common/change/partition_bound.h"
#include "common/change/row_image.h"
#include "common/postgres/tables.h"
#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/postgres_wal/setup/standby_snapshot.h"

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

// An array of one has 24 bytes in front of the element's wire form. A domain has the send function of its base type.
// An enum is kept by OID, since its label may change.
std::string missing_value_expression() {
  std::vector<std::string> wire_types;
  for (Oid type = 0; type < kFirstUserOid; ++type) {
    if (is_value_type(type)) wire_types.push_back(std::to_string(type));
  }
  return fmt::format(R"(
    CASE WHEN attmissingval IS NULL THEN NULL
         WHEN (SELECT typsend FROM pg_type WHERE oid = atttypid) IN (SELECT typsend FROM pg_type WHERE oid IN ({0}))
         THEN '{1}'::bytea || substring(array_send(attmissingval) FROM 25)
         ELSE coalesce((SELECT '{2}'::bytea || oidsend(oid) FROM pg_enum
                        WHERE enumtypid IN (atttypid, (SELECT typbasetype FROM pg_type WHERE oid = atttypid))
                          AND enumlabel = array_to_string(attmissingval, '')),
                       '{1}'::bytea || convert_to(array_to_string(attmissingval, ''), 'UTF8')) END)",
                     join(wire_types, ","), static_cast<char>(MissingValueForm::kCarried),
                     static_cast<char>(MissingValueForm::kEnumOid));
}

}  // namespace

// The server's pg_attribute says which of the fields it has, and of which types.
std::vector<std::string> select_expressions(postgres::Connection& connection, const CatalogDescription& catalog) {
  std::map<std::string, Oid, std::less<>> types;
  const auto columns =
      connection.query("SELECT attname, atttypid FROM pg_attribute WHERE attrelid = $1", {std::to_string(catalog.oid)});
  for (int row = 0; row < columns.rows(); ++row)
    types[columns.text(row, 0)] = static_cast<Oid>(columns.integer(row, 1));
  std::vector<std::string> expressions;
  for (const CatalogField& field : catalog.fields()) {
    if (field.only_from_log) break;
    const auto type = types.find(field.name);
    std::string& expression = expressions.emplace_back(type == types.end() && field.optional ? "NULL" : field.name);
    switch (type == types.end() ? FieldForm::kScalar : form_of_field(type->second)) {
      case FieldForm::kScalar: break;
      case FieldForm::kNumbers: expression = fmt::format("array_to_string({}, ' ')", field.name); break;
      case FieldForm::kTree: expression += "::text"; break;
      case FieldForm::kMissingValue: expression = missing_value_expression(); break;
    }
  }
  return expressions;
}

void copy_catalog(postgres::Connection& connection, Catalog catalog, Dictionary& dictionary) {
  const std::vector<std::string> expressions = select_expressions(connection, describe(catalog));
  std::string readable{catalog == Catalog::kRole ? "pg_roles" : describe(catalog).name};
  if (catalog == Catalog::kUserMapping)
    readable = "(SELECT umid AS oid, umuser, srvid AS umserver FROM pg_user_mappings) m";
  if (catalog == Catalog::kCollation) {
    const bool has_cents =
        connection.execute("SET LOCAL lc_monetary TO DEFAULT; SELECT cash_send(1::money) = int8send(100)")
            .boolean(0, 0);
    connection.execute("SET LOCAL lc_monetary = 'C'");
    readable = fmt::format(
        "(SELECT oid, collname, collnamespace FROM pg_collation UNION ALL SELECT {1}, {2}::name, {0} UNION ALL "
        "SELECT {3}, 'other currency', {0} WHERE NOT {4}) c",
        kSystemSchema, kDatabaseCollation, kDefaultCollationSql, kOtherCurrency, has_cents);
  }
  const postgres::Result rows = connection.query(fmt::format("SELECT {} FROM {}", join(expressions, ", "), readable),
                                                 {}, postgres::ResultFormat::kBinary);
  ByteBuffer image;
  for (int row = 0; row < rows.rows(); ++row) {
    image.clear();
    for (int column = 0; column < static_cast<int>(expressions.size()); ++column) {
      put_value(image, rows.is_null(row, column) ? Value{ValueState::kNull} : Value::of(rows.value(row, column)));
    }
    if (is_worth_keeping(catalog, image.view())) dictionary.put(catalog, image.view());
  }
}

// A transaction counts unless it is positively seen to be in another database.
void wait_for_older_transactions(postgres::Connection& connection,
                                 const std::function<void(const std::string&)>& tell) {
  if (is_standby(connection)) return wait_for_older_transactions_at_standby(connection, tell);
  const std::string newest = connection.query("SELECT pg_current_xact_id()").text(0, 0);
  for (Instant next_word = steady_clock() + 1s;; std::this_thread::sleep_for(20ms)) {
    const postgres::Result older = connection.query(
        "SELECT concat(x, ' (', coalesce('user ' || a.usename || ', process ' || a.pid,"
        "                                'prepared as ' || quote_literal(p.gid), 'ending'), ')') "
        "FROM pg_snapshot_xip(pg_current_snapshot()) x "
        "LEFT JOIN pg_stat_activity a ON a.backend_xid = x::xid LEFT JOIN pg_prepared_xacts p ON p.transaction = "
        "x::xid "
        "WHERE x < $1::xid8 AND coalesce(a.datname, p.database, current_database()) = current_database() ORDER BY x",
        {newest});
    if (older.rows() == 0) return;
    if (steady_clock() < next_word) continue;
    next_word = steady_clock() + 30s;
    std::vector<std::string> names;
    names.reserve(static_cast<std::size_t>(older.rows()));
    for (int row = 0; row < older.rows(); ++row) names.push_back(older.text(row, 0));
    tell("waiting for the transactions that were open before this command to end: " + join(names, ", "));
  }
}

Snapshot begin_snapshot(postgres::Connection& connection) {
  if (is_standby(connection)) return begin_snapshot_at_standby(connection);
  connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL search_path = pg_catalog, public");
  Snapshot snapshot{
      static_cast<std::uint64_t>(connection.query("SELECT pg_snapshot_xmax(pg_current_snapshot())").integer(0, 0))};
  const auto running = connection.query("SELECT x FROM pg_snapshot_xip(pg_current_snapshot()) x ORDER BY x");
  for (int row = 0; row < running.rows(); ++row)
    snapshot.running.push_back(static_cast<std::uint64_t>(running.integer(row, 0)));
  return snapshot;
}

Dictionary read_dictionary(postgres::Connection& connection, const SourceIdentity& source) {
  Dictionary dictionary{source.wal_version(), connection.query("SHOW server_encoding").text(0, 0)};
  for (const Catalog catalog : kCatalogs) {
    if (!holds_large_objects(catalog) && catalog < Catalog::kComment) copy_catalog(connection, catalog, dictionary);
  }
  return dictionary;
}

Lsn make_commits_durable(postgres::Connection& connection) {
  if (is_standby(connection)) {
    if (const std::optional<Lsn> replayed = position_after_replayed_commits(connection)) return *replayed;
  }
  return lsn_in(connection.query("SELECT pg_logical_emit_message(true, 'redogate', '')"), 0, 0);
}

}  // namespace redogate::extract
