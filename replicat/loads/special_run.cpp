#include "replicat/loads/special_run.h"

#include <fmt/core.h>

#include "common/daemon/log.h"
#include "replicat/loads/loads.h"
#include "replicat/loads/side_session.h"

namespace redogate::replicat {
namespace {

using Event = trail::Reader::Event;

// The end of each table is marked by a truncate.
SpecialLoads loads_in(trail::Reader reader, Router& router) {
  SpecialLoads loads;
  for (Event event = reader.next(); event != Event::kDry; event = reader.next()) {
    const bool is_large_object = event == Event::kObjectChange && table_of(reader.object_change()) == kLargeObjectsId;
    if (!is_large_object && (event != Event::kChange || reader.change().operation != Operation::kTruncate)) continue;
    const Snapshot snapshot = parse_snapshot(reader.transaction().tag).value();
    if (is_large_object) {
      loads[{kLargeObjectsId, ""}] = snapshot;
      continue;
    }
    for (const Route& route : router.routes(reader.table()))
      loads[{reader.table()->source_id, to_string(route.table->name)}] = snapshot;
  }
  return loads;
}

}  // namespace

void apply_load_file(Daemon& daemon) {
  const Home& home = daemon.home();
  const Settings& settings = daemon.settings();
  const Path path = home.resolve(settings.load_file.path);
  const auto identity = trail::read_identity(home.files(), path);
  const Csn last = trail::find_last_commit(home.files(), path);
  trail::Reader first{home.files(), path, Csn{}};
  if (!identity || last == Csn{} || first.next() != Event::kBegin || !parse_snapshot(first.transaction().tag)) {
    throw Error{Code::kTrailMissing, fmt::format("{} holds no whole initial load", trail::file_path(path, 0).string()),
                "Run the extract with SOURCEISTABLE to its end first."};
  }
  DiscardFile discards{home.files(), discard_path(home, settings), settings.replicat.discards};
  SideSession session{
      {home,
       settings,
       {settings.group, fmt::format("{:016x}", identity->trail_id), home.read_globals().checkpoint_table},
       environment_of(settings, *identity),
       path,
       discards,
       daemon.reporter().statistics(),
       &daemon.stop()}};
  daemon.report_running();
  const bool was_applied = session.position() == last;
  const SpecialLoads loads = loads_in({home.files(), path, Csn{}}, session.applier().router());
  session.apply_trail(
      {}, last, [](std::uint32_t, const Transaction&) { return true; },
      [](const trail::Reader& reader) { return reader.change().operation != Operation::kTruncate; });
  write_special_loads(session.target(), *identity, loads);
  log_info(Code::kLoad, fmt::format("{} {}; replicats of this source now leave out the changes that its snapshot holds",
                                    was_applied ? "the target already has" : "applied", path.string()));
}

}  // namespace redogate::replicat
