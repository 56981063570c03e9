#include "extract/sources/postgres_wal/setup/start_point.h"

#include "common/base/random_id.h"
#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/postgres_wal/setup/catalog_snapshot.h"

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

}  // namespace

WalState take_start_point(postgres::Connection& connection, std::optional<Lsn> newer_redo,
                          const std::function<void(const std::string&)>& tell) {
  WalState state;
  state.source = identify_source(connection);
  Progress& progress = state.progress;
  do {  // Again if a catalog was rewritten in between.
    progress.catalog_files = ask_catalog_files(connection);
    const auto control = connection.query("SELECT timeline_id, redo_lsn FROM pg_control_checkpoint()");
    state.restart = {static_cast<std::uint32_t>(control.integer(0, 0)), lsn_in(control, 0, 1)};
    if (newer_redo > state.restart.lsn) state.restart = {ask_timeline(connection), *newer_redo};
    wait_for_older_transactions(connection, tell);
    state.snapshot = begin_snapshot(connection);
    state.dictionary = to_blob(read_dictionary(connection, state.source));
    connection.execute("COMMIT");
  } while (ask_catalog_files(connection) != progress.catalog_files);

  ask_sequences(connection, progress.sequences);
  progress.follows_large_objects = true;
  state.snapshot.durable_at = make_commits_durable(connection);
  state.instance = random_id();
  state.first_timeline = state.restart.timeline;
  state.oldest_open = state.restart.lsn;
  state.oldest_began = progress.source_time = wall_clock();
  progress.read = {.timeline = state.restart.timeline, .end = state.restart.lsn};
  progress.redo_points = {state.restart};
  progress.recent_xid = state.snapshot.next_xid;
  return state;
}

}  // namespace redogate::extract
