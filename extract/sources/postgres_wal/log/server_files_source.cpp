#include "extract/sources/postgres_wal/log/server_files_source.h"

#include <algorithm>
#include <cstdlib>
#include <thread>

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

// inotify tells of the server's write, but not of the flush that follows it. Each question costs the source, so the
// first comes after about as long as flushes have taken, and further ones ever more rarely.
constexpr Duration kShortestWaitForFlush = 20us;
constexpr Duration kLongestWaitForFlush = 1ms;
constexpr Duration kPauseWhileFlushing = 100us;
constexpr Duration kPauseAfterFlush = 4ms;
constexpr Duration kLongestPause = 500ms;
constexpr Duration kFolderTimeGrain = 50ms;  // Two changes within this may leave a folder with one time.

}  // namespace

ServerFilesSource::ServerFilesSource(FileSystem& files, SourceServer& server, const SourceIdentity& identity,
                                     std::uint32_t first_timeline, Path online, SharedArchives archives)
    : files_{files},
      server_{server},
      identity_{identity},
      first_timeline_{first_timeline},
      online_{std::move(online)},
      archives_{std::move(archives)},
      history_{first_timeline} {}

Lsn ServerFilesSource::poll(Lsn /*position*/) {
  postgres::Connection& connection = server_.connection();
  if (located_on_connection_ != server_.connections_made()) locate_log(connection);
  const bool was_written = watch_->clear();
  if (was_written) std::this_thread::sleep_for(flush_time_);
  const Lsn end = server_.ask_flushed();
  const bool has_moved = std::exchange(flushed_, end) != end;
  if (was_written) {
    flush_time_ = std::clamp(has_moved ? flush_time_ * 15 / 16 : flush_time_ * 5 / 4, kShortestWaitForFlush,
                             kLongestWaitForFlush);
  }
  pause_ = was_written ? kPauseWhileFlushing : std::clamp(pause_ * 2, kPauseWhileFlushing, kLongestPause);
  if (!server_.role().is_standby && !server_.has_unflushed_log()) pause_ = std::max(pause_, kPauseAfterFlush);
  if (server_.role().is_standby) follow_standby(end);
  return end;
}

// A standby changes timelines with no restart. It has a timeline's history file before it replays any of it, and its
// segments only if it follows it.
void ServerFilesSource::follow_standby(Lsn replayed) {
  list_history_files();
  const Lsn last{replayed.value - 1};
  for (auto newer = histories_.rbegin(); newer != histories_.rend() && *newer > history_.current(); ++newer) {
    const TimelineHistory history = folders_->read_history(*newer);
    const std::uint32_t timeline = history.timeline_at(last);
    if (timeline > history_.current() && history.end_of(history_.current()) &&
        files_.exists(located_ / identity_.segment_name(timeline, last)))
      history_ = folders_->read_history(timeline);
  }
}

void ServerFilesSource::list_history_files() {
  std::error_code unknown;
  if (const auto changed = std::filesystem::last_write_time(located_, unknown); unknown || changed != folder_changed_) {
    folder_changed_ = changed;
    listing_until_ = steady_clock() + kFolderTimeGrain;
  }
  if (!listing_until_) return;
  if (steady_clock() > *listing_until_) listing_until_.reset();
  histories_.clear();
  for (const std::string& name : files_.list(located_)) {
    const auto timeline = static_cast<std::uint32_t>(std::strtoul(name.c_str(), nullptr, 16));
    if (name == TimelineHistory::file_name(timeline)) histories_.insert(timeline);
  }
}

// A primary's timeline changes only with a restart, which ends the connection.
void ServerFilesSource::locate_log(postgres::Connection& connection) {
  const Path online = online_.empty() ? ask_wal_folder(connection) : online_;
  const std::uint32_t timeline = server_.role().timeline;
  folders_.emplace(files_, identity_, online, archives_);
  history_ = timeline <= first_timeline_ ? TimelineHistory{timeline} : folders_->read_history(timeline);
  watch_.emplace(online);
  located_ = online;
  folder_changed_ = {};
  located_on_connection_ = server_.connections_made();
}

}  // namespace redogate::extract
