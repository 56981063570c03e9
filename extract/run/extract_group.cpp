#include "extract/run/extract_group.h"

#include <fmt/core.h>

#include "common/base/random_id.h"
#include "common/base/text.h"
#include "common/daemon/trail_readers.h"
#include "common/trail/reader.h"
#include "extract/output/trail_set.h"
#include "extract/pump/pump_checkpoint.h"
#include "extract/run/retention.h"
#include "extract/sources/postgres_wal/log/archive_source.h"
#include "extract/sources/postgres_wal/log/open_source.h"
#include "extract/sources/postgres_wal/setup/server_checks.h"
#include "extract/sources/postgres_wal/setup/start_point.h"
#include "extract/sources/postgres_wal/setup/table_checks.h"

namespace redogate::extract {
namespace {

void act_on(const Findings& findings, const std::string& server, const Notify& warn) {
  for (const std::string& warning : findings.warnings) warn(warning);
  if (findings.errors.empty()) return;
  throw Error{Code::kSourceUnfit, fmt::format("{} cannot be captured: {}", server, join(findings.errors, " Also, ")),
              ""};
}

Path checkpoint_path(const Home& home, const std::string& group) {
  if (is_pump(home, group))
    throw Error{Code::kCommand, fmt::format("this is for an extract that reads the source, and {} is a pump", group),
                ""};
  return home.checkpoint_file({GroupKind::kExtract, group});
}

std::optional<BrSummary> usable_br_summary(const Home& home, const std::string& group, const Checkpoint& checkpoint) {
  try {
    const Settings settings = home.read_settings(group, GroupKind::kExtract);
    if (!settings.extract.bounded_recovery.enabled) return std::nullopt;
    const auto summary = bounded_recovery_of(home, settings, checkpoint).read_summary();
    if (summary) sync_bounded_recovery(home, settings);
    return summary;
  } catch (const Error&) {
    return std::nullopt;  // Then all that normal recovery needs counts as needed.
  }
}

Checkpoint first_checkpoint(const Home& home, const Settings& settings, const SourceIdentity* added_to,
                            const Notify& warn) {
  if (!settings.extract.hosts.empty())
    throw Error{Code::kParameter, "these parameters have RMTTRAIL, which is for a pump",
                "Capture to an EXTTRAIL, and send that with ADD EXTRACT name, EXTTRAILSOURCE trail."};
  postgres::Connection connection = connect_to_source(settings.database.login, "rgsci", nullptr);
  const LogSettings& log = settings.extract.log;
  act_on(check_server(connection, home, log, added_to == nullptr), connection.description(), warn);
  if (added_to != nullptr) check_same_cluster(ask_system_id(connection), *added_to, "the source");
  const auto newer_redo = log.retention ? hold_log_from_now(home, settings.group, connection) : std::nullopt;
  Checkpoint checkpoint = take_start_point(connection, newer_redo, warn);
  act_on(check_tables(dictionary_of(checkpoint), settings.extract.tables), connection.description(), warn);
  return checkpoint;
}

std::vector<TrailBinding>::iterator find_trail(const Home& home, Checkpoint& checkpoint, const std::string& name) {
  return std::ranges::find(checkpoint.trails, home.resolve(name),
                           [&](const TrailBinding& trail) { return home.resolve(trail.name); });
}

void drop_unused_slot(const Home& home, const Settings& settings, const Notify& warn) {
  try {
    unregister_retention(home, settings);
  } catch (const Error& error) {
    warn(
        fmt::format("a slot may go on holding the source's log: {}. Next step: run UNREGISTER EXTRACT {} LOGRETENTION.",
                    error.cause(), settings.group));
  }
}

// Cuts unfinished transactions off, and makes the rest durable.
void settle_trails(const Home& home, Checkpoint& checkpoint) {
  TrailSet trails{home.files(), home, checkpoint.trails};
  trails.note_ends(checkpoint.trails);
  trails.sync();
}

}  // namespace

Lsn add_extract(const Home& home, const Settings& settings, const StartFilter& filter, const Notify& warn) {
  const bool had_slot = registered_slot(home, settings.group).has_value();
  try {
    Checkpoint checkpoint = first_checkpoint(home, settings, nullptr, warn);
    checkpoint.filter = filter;
    remove_timeline_choice(home, settings.group);
    write_checkpoint(home.files(), checkpoint_path(home, settings.group), checkpoint);
    return checkpoint.snapshot.durable_at;
  } catch (const Error&) {
    if (!had_slot) drop_unused_slot(home, settings, warn);
    throw;
  }
}

Lsn begin_afresh(const Home& home, const Settings& settings, const Notify& warn) {
  const Checkpoint old = read_checkpoint(home.files(), checkpoint_path(home, settings.group));
  Checkpoint fresh = first_checkpoint(home, settings, &old.source, warn);
  fresh.trails = old.trails;
  settle_trails(home, fresh);
  if (const Csn start{fresh.first_timeline, fresh.snapshot.durable_at}; fresh.last_durable_commit() >= start) {
    throw Error{Code::kLogDiverged,
                fmt::format("the source is at {}, and the trail already goes up to {}", to_string(start),
                            to_string(fresh.last_durable_commit())),
                "Delete the extract, and add it again with a new trail."};
  }
  fresh.instance = old.instance;
  bounded_recovery_of(home, settings, old).remove_all();
  remove_timeline_choice(home, settings.group);
  write_checkpoint(home.files(), checkpoint_path(home, settings.group), fresh);
  return fresh.snapshot.durable_at;
}

void skip_ahead(const Home& home, const std::string& group, const StartFilter& filter) {
  if (is_pump(home, group)) {
    const PumpCheckpoint pump = read_pump_checkpoint(home, group);
    if (successor(trail::find_last_commit(home.files(), home.resolve(pump.trail)).lsn) < filter.first_lsn)
      throw Error{Code::kCommand, "a pump can skip only what its trail has, and that does not reach this CSN yet", ""};
    skip_pump_ahead(home, group, filter, 0);
    return;
  }
  Checkpoint checkpoint = read_checkpoint(home.files(), checkpoint_path(home, group));
  if (filter.first_time != Timestamp{} &&
      filter.first_time < std::chrono::floor<std::chrono::seconds>(checkpoint.progress.source_time)) {
    throw Error{
        Code::kCommand,
        fmt::format("the extract cannot begin at {}: its oldest saved dictionary is that of {}, and earlier WAL "
                    "cannot be decoded without one",
                    format_local_time(filter.first_time), format_local_time(checkpoint.progress.source_time)),
        "Give a later time, or NOW."};
  }
  settle_trails(home, checkpoint);  // A filter holds only while the trails end where the checkpoint says.
  if (const Lsn last = checkpoint.last_durable_commit().lsn;
      filter.first_time == Timestamp{} && filter.first_lsn <= last && last != Lsn{}) {
    throw Error{Code::kCommand,
                fmt::format("the trail already goes up to CSN {}, and an extract only moves forward", to_string(last)),
                ""};
  }
  checkpoint.filter = filter;
  write_checkpoint(home.files(), checkpoint_path(home, group), checkpoint);
}

void choose_timeline(const Home& home, const Settings& settings, std::uint32_t timeline) {
  const Checkpoint checkpoint = read_checkpoint(home.files(), checkpoint_path(home, settings.group));
  if (!settings.extract.log.archives_only) {
    throw Error{Code::kCommand, "TIMELINE is for an extract with ARCHIVEDLOGONLY; this one follows its server",
                "Point SOURCEDB at the primary that it is to follow."};
  }
  const std::vector<Path> archives = archives_of(home, settings.extract.log);
  const std::set<std::uint32_t> present = list_timelines(home.files(), archives);
  if (const std::uint32_t captured = checkpoint.progress.read.timeline; timeline != captured) {
    const LogFolders folders{home.files(), checkpoint.source, {}, archives};
    if (!present.contains(timeline) || !folders.read_history(timeline).end_of(captured)) {
      throw Error{Code::kTimeline,
                  fmt::format("the archive has no timeline {} that descends from timeline {}, the one captured",
                              timeline, captured),
                  "See the .history files there, whose names are in hexadecimal."};
    }
  }
  TimelineChoice choice;
  choice.choose(timeline, present);
  write_timeline_choice(home, settings.group, choice);
}

std::uint32_t roll_trail_over(const Home& home, const std::string& group) {
  Checkpoint checkpoint = read_checkpoint(home.files(), checkpoint_path(home, group));
  if (checkpoint.trails.empty())
    throw Error{Code::kCommand, fmt::format("extract {} has no trail yet", group), "Run ADD EXTTRAIL."};
  const Csn before = checkpoint.last_durable_commit();
  TrailSet trails{home.files(), home, checkpoint.trails};
  for (std::size_t trail = 0; trail < trails.size(); ++trail) trails[trail].begin_next_file();
  trails.note_ends(checkpoint.trails);
  if (checkpoint.last_durable_commit() != before) checkpoint.filter = {};
  write_checkpoint(home.files(), checkpoint_path(home, group), checkpoint);
  return checkpoint.trails.front().durable.end.sequence;
}

bool alter_trail(const Home& home, const std::string& group, const std::string& trail,
                 std::optional<std::uint64_t> file_bytes) {
  Checkpoint checkpoint = read_checkpoint(home.files(), checkpoint_path(home, group));
  const auto found = find_trail(home, checkpoint, trail);
  if (found == checkpoint.trails.end()) return false;
  if (file_bytes) found->file_bytes = *file_bytes;
  if (!file_bytes) checkpoint.trails.erase(found);
  write_checkpoint(home.files(), checkpoint_path(home, group), checkpoint);
  return true;
}

void add_trail(const Home& home, const Settings& settings, const std::string& trail, std::uint64_t file_bytes) {
  const std::string& group = settings.group;
  Checkpoint checkpoint = read_checkpoint(home.files(), checkpoint_path(home, group));
  if (find_trail(home, checkpoint, trail) != checkpoint.trails.end())
    throw Error{Code::kCommand, fmt::format("extract {} already has the trail {}", group, trail), ""};
  const Path path = home.resolve(trail);
  if (const auto sequences = trail::list_files(home.files(), path); !sequences.empty()) {
    throw Error{Code::kCommand, fmt::format("{} exists already", trail::file_path(path, sequences.front()).string()),
                "Choose another name for the trail, or move the old files away once no replicat needs them."};
  }
  const trail::Identity identity{random_id(), checkpoint.source.system_id, checkpoint.source.database_name,
                                 static_cast<std::uint16_t>(checkpoint.source.major_version)};
  checkpoint.trails.push_back({trail, file_bytes, trail::create(home.files(), path, identity)});
  write_checkpoint(home.files(), checkpoint_path(home, group), checkpoint);
  const Dictionary dictionary = dictionary_of(checkpoint);
  publish_trail_tables(home, settings, checkpoint.source, find_trail_number(home, settings, trail).value_or(0),
                       identity.trail_id, Relations{dictionary, settings.extract.tables}.captured_tables());
}

std::optional<std::size_t> find_trail_number(const Home& home, const Settings& settings, const std::string& trail) {
  const std::vector<std::string>& named = settings.extract.trails;
  const auto found =
      std::ranges::find(named, home.resolve(trail), [&](const std::string& name) { return home.resolve(name); });
  return found == named.end() ? std::nullopt : std::optional<std::size_t>{found - named.begin()};
}

void delete_extract(const Home& home, const std::string& group, const Notify& warn) {
  if (is_pump(home, group)) {
    home.files().remove(home.checkpoint_file({GroupKind::kExtract, group}));
    return release_reader(home, group, warn);
  }
  if (const auto slot = registered_slot(home, group)) {
    throw Error{Code::kCommand, fmt::format("slot {} would go on holding the source's log for ever", *slot),
                fmt::format("Run UNREGISTER EXTRACT {} LOGRETENTION first.", group)};
  }
  try {
    const Checkpoint checkpoint = read_checkpoint(home.files(), checkpoint_path(home, group));
    const Settings settings = home.read_settings(group, GroupKind::kExtract);
    bounded_recovery_of(home, settings, checkpoint).remove_all();
    for (const Path& file : spill_store_of(home.files(), home, settings, checkpoint)->list_files())
      home.files().remove(file);
  } catch (const Error& error) {
    warn(fmt::format("its spill and BR files may be left behind: {}", error.cause()));
  }
  home.files().remove(checkpoint_path(home, group));
  remove_timeline_choice(home, group);
}

ExtractFacts inspect_extract(const Home& home, const std::string& group) {
  Checkpoint checkpoint = read_checkpoint(home.files(), checkpoint_path(home, group));
  const auto br = usable_br_summary(home, group, checkpoint);
  checkpoint = read_checkpoint(home.files(), checkpoint_path(home, group));  // Never older than that BR checkpoint.
  sync_checkpoints(home);
  const auto place = [&](LogPoint point) {
    return LogPlace{checkpoint.source.segment_name(point.timeline, point.lsn), point.lsn};
  };
  const std::uint32_t timeline = checkpoint.progress.read.timeline;
  const bool all_ended = checkpoint.oldest_open == checkpoint.progress.read.end;
  std::vector<TrailFacts> trails;
  trails.reserve(checkpoint.trails.size());
  for (const TrailBinding& trail : checkpoint.trails)
    trails.push_back({trail.name, trail.durable.end, trail.file_bytes});
  return {.startup = place(checkpoint.startup),
          .recovery = place({all_ended ? timeline : checkpoint.restart.timeline, checkpoint.oldest_open}),
          .current = place(checkpoint.progress.read.point()),
          .oldest_needed = place(checkpoint.oldest_log_needed(br)),
          .bounded_recovery = br ? std::optional{place(br->position.point())} : std::nullopt,
          .recovery_time = checkpoint.oldest_began,
          .current_time = checkpoint.progress.source_time,
          .bounded_recovery_time = br ? br->taken : Timestamp{},
          .written = checkpoint.written,
          .trails = std::move(trails),
          .slot = registered_slot(home, group),
          .filter = checkpoint.filter};
}

}  // namespace redogate::extract
