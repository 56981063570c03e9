// Reads archived segments alone. All that is archived is durable.
#pragma once

#include "common/base/waiting.h"
#include "extract/sources/postgres_wal/log/log_folders.h"
#include "extract/sources/postgres_wal/log/log_source.h"
#include "extract/sources/postgres_wal/log/timeline_guide.h"

namespace redogate::extract {

class ArchiveSource final : public LogSource {
 public:
  ArchiveSource(FileSystem& files, const SourceIdentity& identity, std::uint32_t first_timeline,
                SharedArchives archives, TimelineGuide guide);

  Lsn poll(Lsn position) override;
  const TimelineHistory& history() const override { return history_; }
  std::size_t read(Lsn from, std::span<char> into) override;
  void distrust(Lsn /*at*/) override { folders_.distrust(); }
  std::string describe(Lsn at) const override { return folders_.describe(history_, at); }
  Wakeup wakeup() override;
  bool is_live() const override { return false; }

 private:
  std::string name_at(Lsn at) const { return segment_name(identity_, history_, at); }
  bool has_whole(Lsn segment);
  bool still_has_segment_before(Lsn segment);
  void pass_listed_segments(const ArchiveSurvey& survey);
  void pass_next_segments();
  void look_into_partial(Lsn position);
  void check_nothing_is_overlooked(const ArchiveSurvey& survey, const std::set<std::uint32_t>& timelines) const;
  void check_command();
  void watch(const Path& folder);

  FileSystem& files_;
  const SourceIdentity& identity_;
  SharedArchives archives_;
  LogFolders folders_;
  Path watched_;
  std::optional<DirectoryWatch> watch_;
  TimelineGuide guide_;
  TimelineHistory history_;
  Lsn next_segment_;  // After the newest that is wholly there.
  Lsn partial_end_;
  std::optional<std::filesystem::file_time_type> settled_partial_;  // Its time, if no write followed the last look.
  Instant polled_{};
  Instant next_command_check_{};
  std::optional<Instant> missing_since_;
  bool was_in_reach_ = false;  // The command gave another segment, when one had been missing for a while.
};

}  // namespace redogate::extract
