#include "extract/log/open_source.h"

#include "extract/log/archive_source.h"
#include "extract/log/server_files_source.h"
#include "extract/log/stream_source.h"

namespace redogate::extract {

std::unique_ptr<LogSource> open_source(const Home& home, const LogSettings& settings, SourceServer& server,
                                       const SourceIdentity& identity, std::uint32_t first_timeline) {
  std::vector<Path> archives;
  archives.reserve(settings.archives.size());
  for (const std::string& archive : settings.archives) archives.push_back(home.resolve(archive));
  if (settings.archives_only) return std::make_unique<ArchiveSource>(home.files(), identity, first_timeline, archives);
  if (settings.stream) return std::make_unique<StreamSource>(home.files(), server, identity, first_timeline, archives);
  const Path online = settings.online_folder.empty() ? Path{} : home.resolve(settings.online_folder);
  return std::make_unique<ServerFilesSource>(home.files(), server, identity, first_timeline, online, archives);
}

}  // namespace redogate::extract
