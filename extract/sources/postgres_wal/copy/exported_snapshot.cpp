#include "extract/sources/postgres_wal/copy/exported_snapshot.h"

#include <fmt/core.h>

#include "common/params/table_rules.h"
#include "common/postgres/schema/catalog_reader.h"
#include "common/postgres/tables.h"
#include "extract/sources/postgres_wal/copy/captured_definitions.h"
#include "extract/sources/postgres_wal/copy/copy_reader.h"
#include "extract/sources/postgres_wal/copy/open_writers.h"
#include "extract/sources/postgres_wal/copy/view_refreshes.h"
#include "extract/sources/postgres_wal/ddl/ddl_capture.h"
#include "extract/sources/postgres_wal/dictionary/scope_changes.h"
#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/postgres_wal/log/standby_limit.h"
#include "extract/sources/postgres_wal/recovery/copy_mark.h"
#include "extract/sources/postgres_wal/setup/catalog_snapshot.h"

namespace redogate::extract {

postgres::Connection connect_for_copy(const postgres::Login& login, const std::string& group) {
  postgres::Connection connection = connect_to_source(login, "redogate-copy " + group, nullptr);
  connection.execute("SET search_path = pg_catalog, public; SET jit = off");
  return connection;
}

Error unlogged_at_standby(const TableName& name) {
  return {Code::kUnreadableAtStandby, fmt::format("{} is unlogged, so a standby has none of it", to_string(name)),
          "Leave it out with TABLEEXCLUDE in the extract, or point SOURCEDB at the primary for this command."};
}

ExportedSnapshot::ExportedSnapshot(const Settings& settings)
    : settings_{settings},
      holder_{connect_for_copy(settings.database.login, settings.group)},
      login_{postgres::login_for_same_server(settings.database.login, holder_)},
      other_{connect_for_copy(login_, settings.group)} {
  const SourceIdentity source = identify_source(other_);
  environment_ = {.group = settings.group,
                  .database = source.database_name,
                  .version = source.major_version,
                  .system_id = source.system_id,
                  .server_started = start_of_writer(other_)};
  encoding_ = other_.query("SHOW server_encoding").text(0, 0);
}

ExportedSnapshot::~ExportedSnapshot() = default;

void ExportedSnapshot::wait_for_open_transactions(const Tell& tell) { wait_for_older_transactions(other_, tell); }

// What a standby has received counts too, since the primary has committed it.
Lsn ExportedSnapshot::flush_log() {
  const postgres::Result received = other_.query("SELECT pg_last_wal_receive_lsn() FROM pg_stat_wal_receiver");
  const Lsn visible = make_commits_durable(other_);
  return received.rows() == 0 || received.is_null(0, 0) ? visible : std::max(visible, lsn_in(received, 0, 0));
}

std::vector<std::string> ExportedSnapshot::open_writers() {
  if (!is_standby(other_)) return find_open_writers(other_);
  throw Error{Code::kUnreadableAtStandby, "SOURCEDB is a standby, which cannot see who writes to the primary",
              "Point SOURCEDB at the primary, restart the extract, and run this again."};
}

void ExportedSnapshot::take() {
  take_again();
  wait_for_failover_standbys(other_, settings_.extract.log.failover_standbys, snapshot_.durable_at);
  read_tables();
}

void ExportedSnapshot::take_again() {
  if (!exported_name_.empty()) holder_.execute("COMMIT");
  is_at_standby_ = is_standby(holder_);
  snapshot_ = begin_snapshot(holder_);
  exported_name_ = holder_.query("SELECT pg_export_snapshot()").text(0, 0);
  snapshot_.durable_at = make_commits_durable(other_);
}

void ExportedSnapshot::note_copy(const Home& home, const std::string& extract) {
  const Signal never;
  const SourceIdentity source = identify_source(other_);
  const SourceServer server{login_, "redogate-copy " + settings_.group, source, never};
  try {
    write_copy_mark(home, extract, {server.ask_timeline_once().timeline, snapshot_.durable_at});
  } catch (const Error& error) {
    // A standby tells its timeline only over a replication connection, which a copy does not otherwise need.
    if (!is_at_standby_ || error.code() != Code::kConnectionRefused) throw;
  }
}

void ExportedSnapshot::read_tables(const std::set<std::uint32_t>* only) {
  dictionary_ = std::make_unique<Dictionary>(read_dictionary(holder_, identify_source(other_)));
  if (settings_.extract.log.logical) dictionary_->serve_slot();
  Relations relations{*dictionary_, settings_.extract.tables};
  for (const TableRule& rule : settings_.extract.tables.included) {
    // The old name of a renamed column is in the extract's dictionary alone.
    const std::vector<std::string> unknown = unknown_column_names(*dictionary_, relations, rule);
    if (!unknown.empty() && (unknown.size() == rule.columns.names.size() || !settings_.load_file.path.empty()))
      throw unknown_column_error(rule, unknown.front());
  }
  tables_.clear();
  std::map<Oid, std::string> users_rows;
  const postgres::Result configured = holder_.query(
      "SELECT id, clause FROM pg_extension, unnest(extconfig, extcondition) AS configuration (id, clause)");
  for (int row = 0; row < configured.rows(); ++row)
    users_rows[static_cast<Oid>(configured.integer(row, 0))] = configured.text(row, 1);
  for (const ClassRow& row : dictionary_->classes()) {
    if (row.kind != relkind::kTable || row.rewrite_of != 0 || relations.rule_for(row) == nullptr) continue;
    if (only != nullptr && !only->contains(row.oid)) continue;
    const Relation relation = relations.describe(row);
    if (!relation.is_decodable()) throw undecodable_table_error(relation);
    if (const auto error = foreign_access_method_error(*dictionary_, row)) throw Error{*error};
    const bool is_of_extension = users_rows.contains(row.oid);
    tables_.push_back({relation.definition, row.filenode, pages_of(row.oid), relation.ancestors,
                       row.persistence == relpersistence::kUnlogged, is_of_extension,
                       is_of_extension ? users_rows[row.oid] : ""});
    if (SourceTable& table = tables_.back(); table.is_unlogged && is_at_standby_)
      table.obstacle = "it is unlogged, so the standby in SOURCEDB has none of it";
  }
}

// The size only guides the work, so it is not worth waiting for the lock on a table that may not even be copied.
std::uint64_t ExportedSnapshot::pages_of(Oid table) {
  const auto ask = [&](const std::string& query) {
    return static_cast<std::uint64_t>(other_.execute(query).integer(0, 0));
  };
  try {
    return ask(
        fmt::format("SET LOCAL lock_timeout = '20ms'; SELECT coalesce(pg_relation_size({}::oid), 0) / 8192", table));
  } catch (const postgres::SqlError& error) {
    if (error.sqlstate() != kLockNotAvailable) throw;
  }
  return ask(fmt::format("SELECT coalesce(max(relpages), 0) + 1 FROM pg_class WHERE oid = {}::oid", table));
}

std::vector<Ddl> ExportedSnapshot::definitions() {
  try {
    return captured_definitions(postgres::read_definitions(holder_), *dictionary_, settings_.extract.tables);
  } catch (const postgres::SqlError& error) {
    // The server prints an object as it is now, and fails in these ways if a part of it has gone since the snapshot.
    const std::string& state = error.sqlstate();
    if (state != "XX000" && state != "42P01" && state != "42704" && state != "42883") throw;
    throw Error{Code::kLoad, fmt::format("the source's schema has changed while it was read: {}", error.cause()),
                "Run the command again."};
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

std::vector<SequenceValue> ExportedSnapshot::sequences(const std::optional<std::set<std::uint32_t>>& owners) {
  std::vector<SequenceValue> all;
  const Relations relations{*dictionary_, settings_.extract.tables};
  for (const ClassRow& row : dictionary_->classes()) {
    if (row.kind != 'S' || !relations.captures_sequence(row)) continue;
    if (owners && !owners->contains(relations.owner_of_sequence(row.oid).source_id)) continue;
    if (is_at_standby_ && row.persistence == relpersistence::kUnlogged)
      throw unlogged_at_standby(dictionary_->name_of(row));
    // It may have been renamed or dropped since the snapshot.
    const postgres::Result now =
        other_.query_often("SELECT oid::regclass, has_sequence_privilege(oid, 'SELECT') FROM pg_class WHERE oid = $1",
                           {std::to_string(row.oid)});
    if (now.rows() == 0 || (owners && !now.boolean(0, 1))) continue;
    const TableName name = dictionary_->name_of(row);
    // The server hands out the numbers that it has logged ahead without another record.
    const postgres::Result found = other_.query(
        "SELECT greatest(least(last_value + log_cnt::numeric * seqincrement * is_called::int, seqmax), seqmin), "
        "is_called FROM " +
            now.text(0, 0) + ", pg_sequence WHERE seqrelid = $1",
        {std::to_string(row.oid)});
    all.push_back({name, relations.owner_of_sequence(row.oid), found.integer(0, 0), found.boolean(0, 1)});
  }
  return all;
}

LargeObjectShare ExportedSnapshot::large_objects() {
  if (settings_.large_objects) return *settings_.large_objects ? LargeObjectShare::kAll : LargeObjectShare::kNone;
  const LargeObjectShare share = Relations{*dictionary_, settings_.extract.tables}.large_objects();
  if (share != LargeObjectShare::kUnknown) return share;
  return other_.query("SELECT FROM pg_largeobject_metadata LIMIT 1").rows() > 0 ? share : LargeObjectShare::kNone;
}

std::vector<SequenceValue> ExportedSnapshot::exact_sequences() {
  std::vector<SequenceValue> all = sequences(std::nullopt);
  for (SequenceValue& sequence : all) {
    const postgres::Result found =
        other_.query("SELECT last_value, is_called FROM " + postgres::quoted_name(sequence.name));
    sequence.value = found.integer(0, 0);
    sequence.is_called = found.boolean(0, 1);
  }
  return all;
}

std::vector<ViewRefresh> ExportedSnapshot::view_refreshes() {
  const TableSelection& selection = settings_.extract.tables;
  return plan_view_refreshes(other_, [&](const TableName& name) {
    const auto names_it = [&](const TableRule& rule) { return rule.pattern.matches(name); };
    return !any_matches(selection.excluded, name) && std::ranges::any_of(selection.included, names_it);
  });
}

// A row that is written bears its transaction's id, which no earlier row has.
std::string ExportedSnapshot::change_mark(const SourceTable& table) {
  return other_
      .query(
          "SELECT encode(sha256(concat_ws(' ', count(*), sum(hashtextextended(xmin::text, 0)))::bytea), 'hex') FROM "
          "ONLY " +
          postgres::quoted_name(table.definition->name))
      .text(0, 0);
}

// The last is open, since the table may have grown.
std::vector<std::string> ExportedSnapshot::pieces_of(const SourceTable& table, std::uint64_t pages) const {
  if (!table.users_rows.empty()) {
    return {fmt::format("ctid IN (SELECT ctid FROM ONLY {} {})", postgres::quoted_name(table.definition->name),
                        table.users_rows)};
  }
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
