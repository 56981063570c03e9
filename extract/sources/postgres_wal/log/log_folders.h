// Reads segments from the server's own folder and, once it has recycled them, from archives.
#pragma once

#include <vector>

#include "common/base/error.h"
#include "extract/sources/postgres_wal/log/archives.h"
#include "extract/sources/postgres_wal/log/timeline.h"
#include "extract/sources/postgres_wal/wal/source_identity.h"

namespace redogate::extract {

// The file in which a history keeps the segment at `at`: that of the newest timeline that begins in or before it.
std::string segment_name(const SourceIdentity& identity, const TimelineHistory& history, Lsn at);

class LogFolders {
 public:
  // `online` is empty where there are only archives.
  LogFolders(FileSystem& files, const SourceIdentity& identity, Path online, SharedArchives archives);

  // A whole copy, if there are several.
  std::optional<LogFile> open_segment(const std::string& name) const;
  bool is_whole(LogFile& segment) const;
  TimelineHistory read_history(std::uint32_t timeline) const;

  // Lets read() take this segment from pg_receivewal's partial file, as long as there is no whole one.
  void allow_partial(std::string name) { partial_name_ = std::move(name); }
  void close() { open_file_.reset(); }

  // As LogSource has them.
  std::size_t read(const TimelineHistory& history, Lsn from, std::span<char> into);
  void distrust();
  std::string describe(const TimelineHistory& history, Lsn at) const;

  Error missing(std::string_view what) const;

 private:
  std::vector<LogFile> open_copies(const std::string& name) const;
  bool is_online(const LogFile& file) const {
    return !online_.empty() && file.path().native().starts_with(online_.native());
  }

  FileSystem* files_;
  const SourceIdentity* identity_;
  Path online_;
  SharedArchives archives_;
  std::string partial_name_;
  std::string open_name_;
  std::optional<LogFile> open_file_;
};

}  // namespace redogate::extract
