#include "extract/sources/postgres_wal/upgrade/upgrade.h"

#include <fmt/core.h>

#include <thread>

#include "extract/sources/postgres_wal/dictionary/always_firing.h"
#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"
#include "extract/sources/postgres_wal/log/open_source.h"
#include "extract/sources/postgres_wal/log/timeline_choice.h"
#include "extract/sources/postgres_wal/setup/log_trial.h"
#include "extract/sources/postgres_wal/setup/retention.h"
#include "extract/sources/postgres_wal/setup/server_checks.h"
#include "extract/sources/postgres_wal/setup/start_point.h"
#include "extract/sources/postgres_wal/setup/table_checks.h"
#include "extract/sources/postgres_wal/upgrade/new_log.h"
#include "extract/sources/postgres_wal/upgrade/old_log.h"

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPatienceWithArchive = 3min;  // Barman files its segments once a minute.

Error other_database(std::string_view sign) {
  return {Code::kUpgrade, fmt::format("SOURCEDB is not what pg_upgrade would make of the extract's database: {}", sign),
          "Check SOURCEDB. A database that was dumped and restored needs a new extract, and the target a new copy."};
}

void check_may_be_upgrade(postgres::Connection& connection, const WalState& state) {
  const SourceIdentity& old = state.source;
  if (ask_system_id(connection) == old.system_id) {
    throw Error{Code::kUpgrade, fmt::format("the extract is at the cluster of {} already", connection.description()),
                "Start it; or point SOURCEDB at the cluster that pg_upgrade has made, and run this again."};
  }
  if (is_standby(connection))
    throw Error{Code::kUpgrade, "the server is a standby", "Point SOURCEDB at the new primary for this command."};
  const SourceIdentity found = identify_source(connection);
  if (found.major_version < old.major_version || found.segment_bytes != old.segment_bytes)
    throw other_database("it has an older version, or segments of another size");
  // A copy of the database has the same tables. Its own OID is kept from version 15 on.
  if (found.major_version >= 15 ? found.database.oid != old.database.oid : found.database_name != old.database_name)
    throw other_database(fmt::format("the extract's is {}, with OID {}", old.database_name, old.database.oid));
  if (ask_next_xid_of_old_cluster(connection, state.progress.recent_xid) < state.snapshot.next_xid)
    throw other_database("it has not taken over the old cluster's transaction ids");
}

std::vector<std::pair<std::int16_t, std::string>> live_columns(const Dictionary& dictionary, Oid table) {
  std::vector<std::pair<std::int16_t, std::string>> columns;
  for (const AttributeRow& column : dictionary.columns_of(table)) {
    if (!column.dropped) columns.emplace_back(column.number, column.name);
  }
  return columns;
}

// Across a gap there may have been DDL. But a table must not have taken another's OID, by which targets know it.
void check_same_tables(const Dictionary& old, const Dictionary& now, const Settings& settings, bool has_gap) {
  std::map<TableName, Oid> ids;
  for (const ClassRow& table : now.classes()) ids[now.name_of(table)] = table.oid;
  std::size_t kept = 0;
  const std::vector<TablePointer> captured = Relations{old, settings.extract.tables}.captured_tables();
  for (const TablePointer& table : captured) {
    const auto found = ids.find(table->name);
    const bool is_kept = found != ids.end() && found->second == table->source_id;
    kept += is_kept ? 1 : 0;
    if (has_gap || (is_kept && live_columns(old, table->source_id) == live_columns(now, table->source_id))) continue;
    throw other_database(
        fmt::format("it lacks {}, or has it with another OID or other columns", to_string(table->name)));
  }
  if (kept == 0 && !captured.empty()) throw other_database("it has none of the captured tables under its old OID");
}

// Only tables and types keep their OIDs. Of other definitions that the trail lacks, only the kind is still known.
void hand_on_owed_definitions(const Dictionary& old, Dictionary& now) {
  for (const auto& [key, row] : old.rows(Catalog::kOwed)) {
    const OwedRow owed = OwedRow::of(row);
    const bool keeps_oid = owed.catalog == Catalog::kClass || owed.catalog == Catalog::kType;
    now.put(Catalog::kOwed, keeps_oid ? row : OwedRow{.catalog = owed.catalog, .lacks = OwedRow::kCode}.image());
  }
}

// Returns the end of the log, once that is beyond `wanted`.
Lsn await_log(LogSource& log, postgres::Connection& connection, Lsn from, Lsn wanted, const Notify& tell) {
  const Instant deadline = steady_clock() + kPatienceWithArchive;
  for (bool is_first = true;; is_first = false, std::this_thread::sleep_for(100ms)) {
    std::string why_not = "the archive does not have it yet";
    try {
      if (const Lsn end = log.poll(from); end >= wanted) return end;
    } catch (const Error& error) {
      const bool may_pass = error.code() == Code::kWalIncomplete || error.code() == Code::kOtherCluster;
      if (log.is_live() || !may_pass) throw;
      why_not = error.cause();
    }
    if (steady_clock() > deadline) {
      throw Error{Code::kUpgrade, fmt::format("the log is needed up to LSN {}, and {}", to_string(wanted), why_not),
                  "See that the new cluster archives there, and run this again."};
    }
    if (!is_first || log.is_live()) continue;
    const bool may_switch =
        connection.query("SELECT has_function_privilege('pg_switch_wal()', 'EXECUTE')").boolean(0, 0);
    if (may_switch) connection.query("SELECT pg_switch_wal()");
    tell(fmt::format("waiting for the new cluster's log to be archived{}",
                     may_switch ? "" : ". Run SELECT pg_switch_wal() there as a superuser"));
  }
}

WalState from_the_beginning(const Home& home, const Settings& settings, postgres::Connection& connection, WalState now,
                            Lsn old_end, const Notify& tell) {
  const Signal never;
  const SourceIdentity identity = now.source;
  SourceServer server{settings.database.login, "rgsci", identity, never};
  remove_timeline_choice(home, settings.group);  // It has the old cluster's numbers.
  const auto log = open_source(home, settings, server, 1, {1, old_end});
  const Lsn end = await_log(*log, connection, now.restart.lsn, now.snapshot.durable_at, tell);
  return start_of_new_log(settings, std::move(now), *log, old_end, end);
}

}  // namespace

WalState upgraded_state(const Home& home, const Settings& settings, const UpgradeRequest& request, UpgradeHost& host,
                        const Notify& warn) {
  postgres::Connection connection = connect_to_source(settings.database.login, "rgsci", nullptr);
  const std::string server = connection.description();
  const LogSettings& log = settings.extract.log;
  check_may_be_upgrade(connection, decode_wal_state(host.state()));
  // pg_upgrade's last checkpoint has no page images. A role that may not take another is told by check_server().
  if (request.begins_now) try_checkpoint(connection);
  act_on(check_server(connection, home, log, false, request.begins_now), server, warn);
  act_on(try_live_log(connection, home, settings), server, warn);
  if (!request.begins_now) finish_old_log(home, settings, connection, request.old_log, host, warn);

  const WalState old = decode_wal_state(host.state());
  const Csn last_commit = host.last_commit();
  const Lsn old_end = std::max(old.progress.read.end, last_commit.lsn);
  const auto newer_redo = log.retention ? hold_log_from_now(home, settings.group, connection) : std::nullopt;
  WalState state = take_start_point(connection, newer_redo, warn);
  if (!request.begins_now) {
    state = from_the_beginning(home, settings, connection, std::move(state), old_end, warn);
    state.oldest_began = state.progress.source_time = old.progress.source_time;
  } else if (state.snapshot.durable_at <= old_end) {
    throw other_database("its LSNs are lower than those that have been captured");
  }

  const Dictionary old_dictionary = dictionary_of(old);
  Dictionary dictionary = dictionary_of(state);
  check_same_tables(old_dictionary, dictionary, settings, request.begins_now);
  act_on(check_tables_at_start(dictionary, settings.extract.tables, [](const TableName&) { return true; }), server,
         warn);
  hand_on_owed_definitions(old_dictionary, dictionary);
  hand_on_always_firing(old_dictionary, dictionary);
  state.dictionary = to_blob(dictionary);
  state.progress.follows_large_objects = old.progress.follows_large_objects;
  const std::uint32_t last_timeline =
      std::max(old.lineage.earlier_timelines + old.progress.read.timeline, last_commit.timeline);
  state.lineage = {old.trails_system_id(), last_timeline - 1};
  return state;
}

}  // namespace redogate::extract
