#include "extract/sources/postgres_wal/copy/exported_snapshot.h"

#include <fmt/core.h>

#include "common/params/table_rules.h"
#include "common/postgres/server_facts.h"
#include "common/postgres/tables.h"
#include "extract/sources/postgres_wal/copy/copy_reader.h"
#include "extract/sources/postgres_wal/ddl/ddl_capture.h"
#include "extract/sources/postgres_wal/dictionary/scope_changes.h"
#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/postgres_wal/setup/catalog_snapshot.h"

namespace redogate::extract {

postgres::Connection connect_for_copy(const Settings& settings) {
  postgres::Connection connection =
      connect_to_source(settings.database.login, "redogate-copy " + settings.group, nullptr);
  connection.execute("SET search_path = pg_catalog, public; SET jit = off");
  return connection;
}

ExportedSnapshot::ExportedSnapshot(const Settings& settings)
    : settings_{settings}, holder_{connect_for_copy(settings)}, other_{connect_for_copy(settings)} {
  const SourceIdentity source = identify_source(other_);
  environment_ = {.group = settings.group,
                  .database = source.database_name,
                  .version = source.major_version,
                  .system_id = source.system_id,
                  .server_started = postgres::server_start(other_)};
  encoding_ = other_.query("SHOW server_encoding").text(0, 0);
}

ExportedSnapshot::~ExportedSnapshot() = default;

void ExportedSnapshot::wait_for_open_transactions(const Tell& tell) { wait_for_older_transactions(other_, tell); }

Lsn ExportedSnapshot::flush_log() { return make_commits_durable(other_); }

void ExportedSnapshot::take() {
  take_again();
  read_tables();
}

void ExportedSnapshot::take_again() {
  if (!exported_name_.empty()) holder_.execute("COMMIT");
  snapshot_ = begin_snapshot(holder_);
  exported_name_ = holder_.query("SELECT pg_export_snapshot()").text(0, 0);
  snapshot_.durable_at = flush_log();
}

void ExportedSnapshot::read_tables() {
  dictionary_ = std::make_unique<Dictionary>(read_dictionary(holder_, identify_source(other_)));
  Relations relations{*dictionary_, settings_.extract.tables};
  for (const TableRule& rule : settings_.extract.tables.included) {
    // The old name of a renamed column is in the extract's dictionary alone.
    const std::vector<std::string> unknown = unknown_column_names(*dictionary_, relations, rule);
    if (!unknown.empty() && (unknown.size() == rule.columns.names.size() || !settings_.load_file.path.empty()))
      throw unknown_column_error(rule, unknown.front());
  }
  tables_.clear();
  for (const TablePointer& table : relations.captured_tables()) {
    if (const Relation& relation = *relations.with_oid(table->source_id); !relation.is_decodable())
      throw undecodable_table_error(relation);
    if (const auto error = foreign_access_method_error(*dictionary_, dictionary_->find_class(table->source_id).value()))
      throw Error{*error};
    const postgres::Result size =
        other_.query_often("SELECT coalesce(pg_relation_size($1::oid), 0) / 8192", {std::to_string(table->source_id)});
    tables_.push_back({table, dictionary_->find_class(table->source_id).value().filenode,
                       static_cast<std::uint64_t>(size.integer(0, 0)),
                       relations.with_oid(table->source_id)->ancestors});
  }
}

std::vector<Ddl> ExportedSnapshot::schema() const {
  std::vector<Ddl> all;
  const Relations relations{*dictionary_, settings_.extract.tables};
  const DdlFilter filter;
  DdlCapture{*dictionary_, relations, filter, {[&](const Ddl& ddl) { all.push_back(ddl); }, nullptr}}
      .create_everything();
  return all;
}

std::vector<SequenceValue> ExportedSnapshot::sequences() {
  std::vector<SequenceValue> all;
  const Relations relations{*dictionary_, settings_.extract.tables};
  for (const ClassRow& row : dictionary_->classes()) {
    if (row.kind != 'S' || !relations.captures_sequence(row)) continue;
    const TableName name = dictionary_->name_of(row);
    // The server hands out the numbers that it has logged ahead without another record.
    const postgres::Result found = other_.query(
        "SELECT greatest(least(last_value + log_cnt::numeric * seqincrement * is_called::int, seqmax), seqmin), "
        "is_called FROM " +
            postgres::quoted_name(name) + ", pg_sequence WHERE seqrelid = $1",
        {std::to_string(row.oid)});
    all.push_back({name, relations.owner_of_sequence(row.oid), found.integer(0, 0), found.boolean(0, 1)});
  }
  return all;
}

// The last is open, since the table may have grown.
std::vector<std::string> ExportedSnapshot::pieces_of(const SourceTable& table, std::uint64_t pages) const {
  if (table.pages < pages + pages / 2) return {""};
  std::vector<std::string> pieces;
  for (std::uint64_t first = 0; first < table.pages; first += pages) {
    pieces.push_back(fmt::format("ctid >= '({},0)'", first));
    if (first + pages < table.pages) pieces.back() += fmt::format(" AND ctid < '({},0)'", first + pages);
  }
  return pieces;
}

std::unique_ptr<TableReader> ExportedSnapshot::open_reader() const { return std::make_unique<CopyReader>(*this); }

}  // namespace redogate::extract
