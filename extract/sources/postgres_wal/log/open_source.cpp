#include "extract/sources/postgres_wal/log/open_source.h"

#include "extract/sources/postgres_wal/log/archive_source.h"
#include "extract/sources/postgres_wal/log/fixed_log.h"
#include "extract/sources/postgres_wal/log/server_files_source.h"
#include "extract/sources/postgres_wal/log/stream_source.h"

namespace redogate::extract {

std::unique_ptr<LogSource> open_source(const Home& home, const Settings& settings, SourceServer& server,
                                       std::uint32_t first_timeline, Csn reached) {
  const LogSettings& log = settings.extract.log;
  const SourceIdentity& identity = server.identity();
  const auto archives = std::make_shared<Archives>(home, settings, identity, server.stop());
  if (log.ends_at) {
    const std::uint32_t timeline = log.ends_at->timeline;
    TimelineHistory history = timeline <= first_timeline
                                  ? TimelineHistory{timeline}
                                  : LogFolders{home.files(), identity, {}, archives}.read_history(timeline);
    return std::make_unique<FixedLog>(home.files(), identity, archives, std::move(history), log.ends_at->lsn);
  }
  if (log.archives_only) {
    return std::make_unique<ArchiveSource>(home.files(), identity, first_timeline, archives,
                                           TimelineGuide{home, settings.group, server, reached});
  }
  if (log.stream) return std::make_unique<StreamSource>(home.files(), server, identity, first_timeline, archives);
  const Path online = log.online_folder.empty() ? Path{} : home.resolve(log.online_folder);
  return std::make_unique<ServerFilesSource>(home.files(), server, identity, first_timeline, online, archives);
}

}  // namespace redogate::extract
