#include "extract/sources/postgres_wal/setup/start_point.h"

#include <fmt/core.h>

#include <thread>

#include "common/base/random_id.h"
#include "common/postgres/rights.h"
#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/postgres_wal/setup/catalog_snapshot.h"
#include "extract/sources/postgres_wal/wal/control_event.h"
#include "extract/sources/postgres_wal/wal/record_reader.h"

namespace redogate::extract {
namespace {

std::vector<CatalogFile> ask_catalog_files(postgres::Connection& connection) {
  std::vector<CatalogFile> files;
  for (const Catalog catalog : kCatalogs) {
    if (catalog == Catalog::kOwed) continue;
    const auto found = connection.query("SELECT reltablespace, pg_relation_filenode(oid) FROM pg_class WHERE oid = $1",
                                        {std::to_string(describe(catalog).oid)});
    files.push_back({file_id(static_cast<Oid>(found.integer(0, 0)), static_cast<Oid>(found.integer(0, 1))), catalog});
  }
  return files;
}

// The log will not show one that stands still. Its next number makes a record, as it is the first since a checkpoint.
// Each is locked while it is read, so they are taken a few at a time.
void ask_sequences(postgres::Connection& connection, SequenceLog& log) {
  for (std::string after = "0";;) {
    const postgres::Result found = connection.query(
        "SELECT oid, reltablespace, relfilenode, CASE WHEN has_sequence_privilege(oid, 'SELECT, USAGE') THEN "
        "pg_sequence_last_value(oid::regclass) END FROM (SELECT * FROM pg_class WHERE relkind = 'S' AND "
        "relpersistence = 'p' AND oid > $1 ORDER BY oid LIMIT 500) next ORDER BY oid",
        {after});
    if (found.rows() == 0) return;
    for (int row = 0; row < found.rows(); ++row) {
      if (found.is_null(row, 3)) continue;
      log.seed(file_id(static_cast<Oid>(found.integer(row, 1)), static_cast<Oid>(found.integer(row, 2))),
               found.integer(row, 3));
    }
    after = found.text(found.rows() - 1, 0);
  }
}

// All that committed before it is in a snapshot that is taken next. Heartbeats claim that much from the start.
Timestamp time_of_completeness(postgres::Connection& connection) {
  const Timestamp now = wall_clock();
  const postgres::Result replayed = connection.query(
      "SELECT (extract(epoch FROM coalesce(pg_last_xact_replay_timestamp(), checkpoint_time)) * 1000000)::int8 "
      "FROM pg_control_checkpoint() WHERE pg_is_in_recovery()");
  return replayed.rows() == 0 ? now : std::min(now, Timestamp{Duration{replayed.integer(0, 0)}});
}

}  // namespace

bool try_checkpoint(postgres::Connection& connection) {
  try {
    connection.execute("CHECKPOINT");
    return true;
  } catch (const postgres::SqlError& error) {
    if (error.sqlstate() != postgres::kNotPermitted) throw;
    return false;
  }
}

// The level changes only with a restart or a promotion. Some commits name their database at any level.
void check_primarys_wal_level(const WalState& state, WalBytes& log, Lsn end) {
  const SourceIdentity& source = state.source;
  const Lsn segment_before{source.segment_start(end).value - source.segment_bytes};
  RecordReader reader{log, source};
  reader.seek(segment_before > state.restart.lsn ? find_first_record(log, source, segment_before) : state.restart.lsn,
              {});
  bool is_too_low = false;
  while (const Record* record = reader.next(end)) {
    if (record->manager != ResourceManager::kXlog && record->manager != ResourceManager::kTransaction) continue;
    const ControlEvent event = parse_control_event(*record, source.wal_version());
    if (const auto* ended = std::get_if<TransactionEnd>(&event))
      is_too_low |= ended->committed && !ended->names_database;
    if (const auto* lowered = std::get_if<SettingLowered>(&event)) is_too_low |= lowered->name == "wal_level";
    if (const auto* checkpoint = std::get_if<ServerCheckpoint>(&event)) is_too_low &= !checkpoint->after_restart;
    if (std::holds_alternative<ServerPromoted>(event)) is_too_low = false;
  }
  if (!is_too_low) return;
  throw Error{Code::kSourceUnfit, "the standby's primary does not have wal_level = logical, so the WAL lacks the rows",
              "On the primary, run ALTER SYSTEM SET wal_level = logical; and restart it."};
}

void set_timelines(WalState& state, const TimelineHistory& history) {
  state.first_timeline = history.timeline_at({state.snapshot.durable_at.value - 1});
  state.restart.timeline = state.progress.read.timeline = history.timeline_at(state.restart.lsn);
  state.progress.redo_points = {state.restart};
}

void wait_for_archived_redo_point(postgres::Connection& connection, std::uint32_t timeline,
                                  const std::function<bool(const std::string&)>& is_archived,
                                  const std::function<void(const std::string&)>& tell) {
  using namespace std::chrono_literals;
  const SourceIdentity source = identify_source(connection);
  const Lsn open_segment = source.segment_start(lsn_in(
      connection.query(
          "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END"),
      0, 0));
  for (int round = 0;; ++round) {
    const auto control = connection.query("SELECT timeline_id, redo_lsn FROM pg_control_checkpoint()");
    Lsn at = source.segment_start(lsn_in(control, 0, 1));
    while (at < open_segment && is_archived(source.segment_name(timeline, at))) at = at + source.segment_bytes;
    if (at >= open_segment && control.integer(0, 0) >= timeline) return;
    if (round == 0 && try_checkpoint(connection)) continue;
    if (round % 60 == 1) {
      tell(
          fmt::format("waiting until the archive has segment {}, or the source has made its next checkpoint. Next "
                      "step: to be quick, run CHECKPOINT on the primary, and then on the standby if SOURCEDB is one.",
                      source.segment_name(timeline, at)));
    }
    std::this_thread::sleep_for(500ms);
  }
}

WalState take_start_point(postgres::Connection& connection, std::optional<Lsn> newer_redo,
                          const std::function<void(const std::string&)>& tell) {
  WalState state;
  state.source = identify_source(connection);
  Progress& progress = state.progress;
  do {  // Again if a catalog was rewritten in between.
    progress.catalog_files = ask_catalog_files(connection);
    const auto control = connection.query("SELECT timeline_id, redo_lsn FROM pg_control_checkpoint()");
    state.restart = {static_cast<std::uint32_t>(control.integer(0, 0)), lsn_in(control, 0, 1)};
    if (newer_redo > state.restart.lsn) state.restart = {postgres::ask_role(connection).timeline, *newer_redo};
    wait_for_older_transactions(connection, tell);
    state.oldest_began = progress.source_time = time_of_completeness(connection);
    state.snapshot = begin_snapshot(connection);
    state.dictionary = to_blob(read_dictionary(connection, state.source));
    connection.execute("COMMIT");
  } while (ask_catalog_files(connection) != progress.catalog_files);

  ask_sequences(connection, progress.sequences);
  progress.follows_large_objects = true;
  state.snapshot.durable_at = make_commits_durable(connection);
  state.instance = random_id();
  state.first_timeline = postgres::ask_role(connection).timeline;
  state.oldest_open = state.restart.lsn;
  progress.read = {.timeline = state.restart.timeline, .end = state.restart.lsn};
  progress.redo_points = {state.restart};
  progress.recent_xid = state.snapshot.next_xid;
  return state;
}

}  // namespace redogate::extract
