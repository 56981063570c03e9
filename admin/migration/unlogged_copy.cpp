#include "admin/migration/unlogged_copy.h"

#include <fmt/core.h>

#include <map>

#include "admin/migration/earlier_rows.h"
#include "admin/migration/parallel_copy.h"
#include "common/daemon/group_lock.h"
#include "replicat/feeds/feed_tables.h"
#include "replicat/loads/lifted_checks.h"

namespace redogate::admin {

UnloggedCopy copy_unlogged_tables(const Pairing& pair, const std::vector<TablePattern>& excluded) {
  const GroupLock lock{pair.home, {GroupKind::kReplicat, replicat::name_of_load(pair.replicat_group.name)}};
  const std::unique_ptr<extract::SourceSnapshot> source = pair.open_source();
  source->take();
  std::atomic<std::uint64_t> rows = 0;
  LoadSession session{pair, *source, 0, rows};
  session.applier().origins().begin({.csn = {}, .commit_time = wall_clock()});

  LoadUnit unlogged;
  std::map<TableName, TableName> logged_sources;  // By the target's name.
  for (const extract::SourceTable& table : source->tables()) {
    TableLoad load{&table, pair.in_trail(table, *source), {}};
    if (load.in_trail) load.destinations = session.router().reachable_destinations(*load.in_trail);
    const bool is_copied = table.is_unlogged && !is_left_out(excluded, *table.definition, load.destinations);
    for (const replicat::Destination& destination : load.destinations) {
      if (is_copied) {
        if (table.is_of_extension) unlogged.extension_tables.insert(destination.name);
        unlogged.existing.push_back(session.router().route_to(*load.in_trail, destination));
      } else {
        logged_sources[destination.name] = table.definition->name;
      }
    }
    if (is_copied && !load.destinations.empty()) unlogged.tables.push_back(std::move(load));
  }
  std::vector<TableName> names;
  for (const replicat::Route& route : unlogged.existing) {
    const TableName& name = names.emplace_back(route.table->name);
    if (!logged_sources.contains(name)) continue;
    throw Error{Code::kSharedTable,
                fmt::format("unlogged table {} cannot be copied afresh by itself, since {} also has the rows of {}",
                            to_string(route.source->name), to_string(name), to_string(logged_sources[name])),
                "Run ALTER TABLE ... SET LOGGED for it on the source, or map it to a table of its own."};
  }
  check_no_other_rows_are_lost(unlogged, true, session);

  const std::unique_ptr<extract::TableReader> reader = source->open_reader();
  check_is_readable(unlogged, *reader);
  empty_existing_tables(unlogged, session);
  replicat::with_checks_lifted(session.side(), names, [&] {
    for (const TableLoad& load : unlogged.tables) {
      clear_users_rows(load, session);
      for (const std::string& piece : source->pieces_of(*load.source, kPagesInPiece))
        session.copy([&](ChangeSink& sink) { reader->read(*load.source, piece, sink); });
    }
  });
  for (const TableName& name : names) replicat::ask_for_complete_refresh(session.target(), name);
  session.target().make_durable();
  session.target().remove_checkpoint();
  return {unlogged.tables.size(), session.counts().operations()};
}

}  // namespace redogate::admin
