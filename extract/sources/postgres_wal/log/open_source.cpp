#include "extract/sources/postgres_wal/log/open_source.h"

#include "extract/sources/postgres_wal/log/archive_source.h"
#include "extract/sources/postgres_wal/log/server_files_source.h"
#include "extract/sources/postgres_wal/log/stream_source.h"

namespace redogate::extract {

std::vector<Path> archives_of(const Home& home, const LogSettings& log) {
  std::vector<Path> archives;
  archives.reserve(log.archives.size());
  for (const std::string& archive : log.archives) archives.push_back(home.resolve(archive));
  return archives;
}

std::unique_ptr<LogSource> open_source(const Home& home, const Settings& settings, SourceServer& server,
                                       std::uint32_t first_timeline, Csn reached) {
  const LogSettings& log = settings.extract.log;
  const SourceIdentity& identity = server.identity();
  const std::vector<Path> archives = archives_of(home, log);
  if (log.archives_only) {
    return std::make_unique<ArchiveSource>(home.files(), identity, first_timeline, archives,
                                           TimelineGuide{home, settings.group, server, reached});
  }
  if (log.stream) return std::make_unique<StreamSource>(home.files(), server, identity, first_timeline, archives);
  const Path online = log.online_folder.empty() ? Path{} : home.resolve(log.online_folder);
  return std::make_unique<ServerFilesSource>(home.files(), server, identity, first_timeline, online, archives);
}

}  // namespace redogate::extract
