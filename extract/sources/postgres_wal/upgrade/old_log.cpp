#include "extract/sources/postgres_wal/upgrade/old_log.h"

#include <fmt/core.h>

#include <ranges>

#include "common/base/text.h"
#include "extract/sources/postgres_wal/log/fixed_log.h"
#include "extract/sources/postgres_wal/upgrade/ended_xids.h"
#include "extract/sources/postgres_wal/upgrade/shutdown_record.h"
#include "extract/sources/postgres_wal/wal/record_reader.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kMostXidsAsked = 100'000;

Error not_made_of_this_log(const std::string& group, std::uint64_t next_xid, std::uint64_t in_old_log) {
  return {
      Code::kUpgrade,
      fmt::format("the new cluster took over at transaction {}, and the old cluster's log goes on to {}. So the old "
                  "one has run since, or pg_upgrade did not make this cluster of it",
                  next_xid, in_old_log),
      fmt::format("Check SOURCEDB. If it is right, the target may have changes that the new cluster lacks: {}",
                  way_on_without_log(group))};
}

// Empty if nothing speaks for reading the old log.
std::string doubt_about(const EndedXids& ended, postgres::Connection& upgraded, std::uint64_t next_xid) {
  const auto unseen = ended.unseen_below(next_xid, kMostXidsAsked);
  if (!unseen) return "the extract has not seen its last transactions";
  std::vector<std::string> numbers;
  numbers.reserve(unseen->size());
  for (const std::uint64_t xid : *unseen) numbers.push_back(std::to_string(xid));
  const postgres::Result found = upgraded.query(
      "SELECT count(*), min(x::text::numeric) FROM unnest($1::xid8[]) x WHERE pg_xact_status(x) IS DISTINCT FROM "
      "'aborted'",
      {"{" + join(numbers, ",") + "}"});
  if (found.integer(0, 0) == 0) return "";
  return fmt::format("{} transaction(s), from {} on, committed there after the extract's checkpoint", found.text(0, 0),
                     found.text(0, 1));
}

Settings settings_for_old_log(const Home& home, Settings settings, const Path& old_log) {
  LogSettings& log = settings.extract.log;
  if (!old_log.empty()) {
    const Path folder = home.resolve(old_log);
    if (!home.files().exists(folder)) throw_system_error(ENOENT, "open", folder.string());
    log.archives.insert(log.archives.begin(), home.files().exists(folder / "pg_wal") ? folder / "pg_wal" : folder);
  }
  log.archives_only = true;
  log.stream = log.retention = false;
  settings.database.login = {};
  return settings;
}

// The captured timeline comes last: after a failover it ends with no shutdown, or with one that came too early.
std::vector<TimelineHistory> histories_to_try(const LogFolders& folders, Archives& archives, const ReadPosition& read) {
  std::vector<TimelineHistory> histories;
  const std::set<std::uint32_t> timelines = archives.timelines(read.timeline);
  for (const std::uint32_t timeline : std::views::reverse(timelines)) {
    if (timeline <= read.timeline) break;
    TimelineHistory history = folders.read_history(timeline);
    if (history.end_of(read.timeline) >= read.end) histories.push_back(std::move(history));
  }
  histories.emplace_back(read.timeline);
  return histories;
}

struct OldLogEnd {
  std::optional<Lsn> shutdown;  // The end of that record.
  std::uint64_t next_xid = 0;   // As of the last shutdown that was met.
  Lsn readable_to{};
};

OldLogEnd find_shutdown(FixedLog& log, const WalState& state, std::uint64_t next_xid) {
  const ReadPosition& read = state.progress.read;
  RecordReader reader{log, state.source};
  reader.seek(state.resume_point(read).lsn, {});
  OldLogEnd end;
  try {
    while (const Record* record = reader.next(kAfterEveryCsn.lsn)) {
      if (const auto shutdown = ShutdownRecord::in(*record)) end.next_xid = shutdown->next_xid;
      if (end.next_xid == next_xid) end.shutdown = reader.position();
      if (end.next_xid >= next_xid) break;
    }
  } catch (const Error& error) {
    if (!is_end_of_readable_log(error) && error.code() != Code::kOtherCluster) throw;
  }
  end.readable_to = reader.position();
  return end;
}

}  // namespace

std::uint64_t ask_next_xid_of_old_cluster(postgres::Connection& upgraded, std::uint64_t near) {
  const postgres::Result found = upgraded.query("SELECT datfrozenxid FROM pg_database WHERE datname = 'template0'");
  return widen(Xid{found.rows() == 0 ? 0 : static_cast<std::uint32_t>(found.integer(0, 0))}, near);
}

std::string way_on_without_log(const std::string& group) {
  return fmt::format(
      "run ALTER EXTRACT {}, UPGRADE, BEGIN NOW, start the groups, and mend each target with VERIFY ..., REPAIR.",
      group);
}

void finish_old_log(const Home& home, const Settings& settings, postgres::Connection& upgraded, const Path& old_log,
                    UpgradeHost& host, const Notify& tell) {
  const WalState state = decode_wal_state(host.state());
  const ReadPosition& read = state.progress.read;
  const EndedXids ended{home, settings.group, state};
  const std::uint64_t next_xid = ask_next_xid_of_old_cluster(upgraded, state.progress.recent_xid);
  if (ended.after_highest() > next_xid) throw not_made_of_this_log(settings.group, next_xid, ended.after_highest());
  std::string doubt = doubt_about(ended, upgraded, next_xid);
  if (doubt.empty() && host.last_commit().lsn > read.end) doubt = "the extract was not stopped cleanly";
  if (doubt.empty()) return;

  Settings reading = settings_for_old_log(home, settings, old_log);
  const Signal never;
  const auto archives = std::make_shared<Archives>(home, reading, state.source, never);
  OldLogEnd furthest{.shutdown = {}, .readable_to = read.end};
  for (const TimelineHistory& history : histories_to_try({home.files(), state.source, {}, archives}, *archives, read)) {
    FixedLog log{home.files(), state.source, archives, history, {}};
    const OldLogEnd end = find_shutdown(log, state, next_xid);
    if (end.readable_to > furthest.readable_to) furthest = end;
    if (!end.shutdown) continue;
    if (host.last_commit().lsn > *end.shutdown) throw not_made_of_this_log(settings.group, next_xid, next_xid + 1);
    tell(fmt::format("capturing the rest of the old cluster's log, up to its shutdown at LSN {}",
                     to_string(*end.shutdown)));
    reading.extract.log.ends_at = Csn{history.current(), *end.shutdown};
    host.capture_once(reading);
    if (decode_wal_state(host.state()).progress.read.end >= *end.shutdown) return;
    throw Error{Code::kUpgrade, "the extract did not get to the end of the old cluster's log", "Run this again."};
  }
  if (furthest.next_xid > next_xid) throw not_made_of_this_log(settings.group, next_xid, furthest.next_xid);
  const std::vector<std::string> places = archives->descriptions();
  throw Error{
      Code::kUpgrade,
      fmt::format("the end of the old cluster's log is needed, since {}{}", doubt,
                  places.empty() ? ""
                                 : fmt::format(". In {} it can be read up to LSN {}, which is not its last shutdown",
                                               join(places, " and "), to_string(furthest.readable_to))),
      fmt::format("Run ALTER EXTRACT {}, UPGRADE, FROM folder, with the old data directory or a copy of its pg_wal. It "
                  "is needed from segment {} on. If it is gone, {}",
                  settings.group, state.place_of(read.point()).segment, way_on_without_log(settings.group))};
}

}  // namespace redogate::extract
