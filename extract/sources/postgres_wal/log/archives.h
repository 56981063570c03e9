// All the archives that an extract's parameters name: folders first, and then the restore command.
#pragma once

#include "extract/sources/postgres_wal/log/archive_folder.h"
#include "extract/sources/postgres_wal/log/restore_command.h"
#include "extract/sources/postgres_wal/wal/source_identity.h"

namespace redogate::extract {

class Archives {
 public:
  Archives(const Home& home, const Settings& settings, const SourceIdentity& identity, const Signal& stop);

  std::vector<LogFile> open_copies(const std::string& name);  // Of a segment or a history file.
  std::optional<LogFile> open_partial(const std::string& name);

  // Of the folders. It has a problem if one of them does not exist, or is of no use.
  ArchiveSurvey survey();
  // Those with a history file. A command cannot list, so it is asked for the ones that follow `known`.
  std::set<std::uint32_t> timelines(std::uint32_t known);

  bool has_command() const { return command_.has_value(); }
  void forget_fetched();
  std::optional<Path> first_folder() const;
  std::vector<std::string> descriptions() const;

 private:
  FileSystem& files_;
  std::vector<ArchiveFolder> folders_;
  std::optional<RestoreCommand> command_;
  std::set<std::uint32_t> fetched_timelines_;
};

using SharedArchives = std::shared_ptr<Archives>;

}  // namespace redogate::extract
