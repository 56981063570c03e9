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
