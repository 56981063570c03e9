// Reads archived segments alone. All that is archived is durable.
#pragma once

#include "common/base/waiting.h"
#include "extract/sources/postgres_wal/log/log_folders.h"
#include "extract/sources/postgres_wal/log/log_source.h"
#include "extract/sources/postgres_wal/log/timeline_guide.h"

namespace redogate::extract {

// The timelines whose history files are there.
std::set<std::uint32_t> list_timelines(FileSystem& files, const std::vector<Path>& archives);

class ArchiveSource final : public LogSource {
 public:
  ArchiveSource(FileSystem& files, const SourceIdentity& identity, std::uint32_t first_timeline,
                std::vector<Path> archives, TimelineGuide guide);

  Lsn poll(Lsn position) override;
  const TimelineHistory& history() const override { return history_; }
  std::size_t read(Lsn from, std::span<char> into) override;
  void distrust(Lsn /*at*/) override { folders_.distrust(); }
  std::string describe(Lsn at) const override { return folders_.describe(history_, at); }
  Wakeup wakeup() override;
  bool is_live() const override { return false; }

 private:
  Lsn find_end(const std::vector<std::string>& names) const;

  FileSystem& files_;
  const SourceIdentity& identity_;
  std::vector<Path> archives_;
  LogFolders folders_;
  DirectoryWatch watch_;
  TimelineGuide guide_;
  TimelineHistory history_;
  Lsn end_;
  Instant listed_{};
  std::optional<Instant> missing_since_;
};

}  // namespace redogate::extract
