// Reads archived segments alone, with no connection to the source. All that is archived is durable.
#pragma once

#include "common/base/waiting.h"
#include "extract/log/log_folders.h"
#include "extract/log/log_source.h"

namespace redogate::extract {

class ArchiveSource final : public LogSource {
 public:
  ArchiveSource(FileSystem& files, const SourceIdentity& identity, std::uint32_t first_timeline,
                std::vector<Path> archives);

  Lsn poll(Lsn position) override;
  const TimelineHistory& history() const override { return history_; }
  std::size_t read(Lsn from, std::span<char> into) override;
  void distrust(Lsn /*at*/) override { folders_.distrust(); }
  std::string describe(Lsn at) const override { return folders_.describe(history_, at); }
  Wakeup wakeup() override;
  bool is_live() const override { return false; }

 private:
  std::vector<std::string> list_names();
  Lsn find_end(const std::vector<std::string>& names) const;

  FileSystem& files_;
  const SourceIdentity& identity_;
  std::vector<Path> archives_;
  LogFolders folders_;
  DirectoryWatch watch_;
  TimelineHistory history_;
  Lsn end_;
  Instant listed_{};
  std::optional<Instant> missing_since_;
};

}  // namespace redogate::extract
