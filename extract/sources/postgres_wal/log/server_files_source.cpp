#include "extract/sources/postgres_wal/log/server_files_source.h"

#include <algorithm>

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

// inotify tells of the server's write, but not of the flush that follows it. So after a write the server is asked
// again soon, and then ever more rarely.
constexpr Duration kPauseAfterWrite = 250us;
constexpr Duration kLongestPause = 500ms;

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
  pause_ = watch_->clear() ? kPauseAfterWrite : std::clamp(pause_ * 2, kPauseAfterWrite, kLongestPause);
  return server_.ask_flushed();
}

// A primary's timeline changes only with a restart, which ends the connection.
void ServerFilesSource::locate_log(postgres::Connection& connection) {
  const Path online = online_.empty() ? ask_wal_folder(connection) : online_;
  const std::uint32_t timeline = ask_timeline(connection);
  folders_.emplace(files_, identity_, online, archives_);
  history_ = timeline <= first_timeline_ ? TimelineHistory{timeline} : folders_->read_history(timeline);
  watch_.emplace(online);
  located_on_connection_ = server_.connections_made();
}

}  // namespace redogate::extract
