#include "extract/sources/postgres_wal/log/archives.h"

#include <algorithm>

#include "extract/sources/postgres_wal/log/timeline.h"

namespace redogate::extract {

Archives::Archives(const Home& home, const Settings& settings, const SourceIdentity& identity, const Signal& stop)
    : files_{home.files()} {
  const LogSettings& log = settings.extract.log;
  for (const std::string& archive : log.archives)
    folders_.emplace_back(files_, home.resolve(archive), identity.system_id);
  if (!log.restore_command.empty())
    command_.emplace(home, settings.group, log.restore_command, identity.segment_bytes, stop);
}

std::vector<LogFile> Archives::open_copies(const std::string& name) {
  std::vector<LogFile> copies;
  for (ArchiveFolder& folder : folders_) folder.add_copies(name, copies);
  if (!copies.empty() || !command_) return copies;
  if (auto fetched = command_->fetch(name)) copies.push_back(std::move(*fetched));
  return copies;
}

std::optional<LogFile> Archives::open_partial(const std::string& name) {
  for (ArchiveFolder& folder : folders_) {
    if (auto file = folder.open_partial(name)) return file;
  }
  return std::nullopt;
}

ArchiveSurvey Archives::survey() {
  ArchiveSurvey all;
  for (ArchiveFolder& folder : folders_) {
    const ArchiveSurvey& one = folder.survey();
    all.add(one);
    if (!all.problem) all.problem = one.problem;
    if (all.problem || files_.exists(folder.root())) continue;
    all.problem = Error{Code::kFileAccess, "the archive " + folder.root().string() + " does not exist",
                        "Create or mount it, or correct ALTARCHIVELOGDEST."};
  }
  return all;
}

std::set<std::uint32_t> Archives::timelines(std::uint32_t known) {
  std::set<std::uint32_t> all = survey().timelines;
  all.insert(fetched_timelines_.begin(), fetched_timelines_.end());
  for (std::uint32_t next = known + 1; all.contains(next) || !open_copies(TimelineHistory::file_name(next)).empty();
       ++next) {
    if (all.insert(next).second && command_) fetched_timelines_.insert(next);
  }
  return all;
}

void Archives::forget_fetched() {
  if (command_) command_->forget_fetched();
}

std::optional<Path> Archives::first_folder() const {
  return folders_.empty() ? std::nullopt : std::optional{folders_.front().root()};
}

std::vector<std::string> Archives::descriptions() const {
  std::vector<std::string> all;
  all.reserve(folders_.size() + 1);
  for (const ArchiveFolder& folder : folders_) all.push_back(folder.root());
  if (command_) all.push_back(command_->description());
  return all;
}

}  // namespace redogate::extract
