// A log in archives whose history and end are given, and whose last segment may be a partial file.
#pragma once

#include "extract/sources/postgres_wal/log/log_folders.h"
#include "extract/sources/postgres_wal/log/log_source.h"

namespace redogate::extract {

class FixedLog final : public LogSource {
 public:
  FixedLog(FileSystem& files, const SourceIdentity& identity, SharedArchives archives, TimelineHistory history, Lsn end)
      : identity_{identity},
        folders_{files, identity, {}, std::move(archives)},
        history_{std::move(history)},
        end_{end} {}

  Lsn poll(Lsn /*position*/) override { return end_; }
  const TimelineHistory& history() const override { return history_; }
  std::size_t read(Lsn from, std::span<char> into) override {
    folders_.allow_partial(segment_name(identity_, history_, from));
    return folders_.read(history_, from, into);
  }
  void distrust(Lsn /*at*/) override { folders_.close(); }
  std::string describe(Lsn at) const override { return folders_.describe(history_, at); }
  Wakeup wakeup() override { return {-1, std::chrono::seconds{1}}; }
  bool is_live() const override { return false; }

 private:
  const SourceIdentity& identity_;
  LogFolders folders_;
  TimelineHistory history_;
  Lsn end_;
};

}  // namespace redogate::extract
