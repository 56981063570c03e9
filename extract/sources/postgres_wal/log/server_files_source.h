// Reads pg_wal, up to where the server says that it has flushed. Readable is not durable: what lies beyond could be
// lost to a power cut, and the source would then lack a transaction that the target has.
#pragma once

#include <set>

#include "common/base/waiting.h"
#include "extract/sources/postgres_wal/log/log_folders.h"
#include "extract/sources/postgres_wal/log/log_source.h"
#include "extract/sources/postgres_wal/log/source_server.h"

namespace redogate::extract {

class ServerFilesSource final : public LogSource {
 public:
  // With `online` empty the server is asked where pg_wal is, each time it is connected to.
  ServerFilesSource(FileSystem& files, SourceServer& server, const SourceIdentity& identity,
                    std::uint32_t first_timeline, Path online, SharedArchives archives);

  Lsn poll(Lsn position) override;
  const TimelineHistory& history() const override { return history_; }
  std::size_t read(Lsn from, std::span<char> into) override { return folders_->read(history_, from, into); }
  void distrust(Lsn /*at*/) override { folders_->distrust(); }
  std::string describe(Lsn at) const override { return folders_->describe(history_, at); }
  Wakeup wakeup() override { return {watch_ ? watch_->fd() : -1, pause_}; }
  bool is_live() const override { return true; }

 private:
  void locate_log(postgres::Connection& connection);
  void follow_standby(Lsn replayed);
  void list_history_files();

  FileSystem& files_;
  SourceServer& server_;
  const SourceIdentity& identity_;
  std::uint32_t first_timeline_;
  Path online_;
  SharedArchives archives_;

  std::uint64_t located_on_connection_ = 0;
  std::optional<LogFolders> folders_;
  std::optional<DirectoryWatch> watch_;
  TimelineHistory history_;
  Duration pause_{};
  Lsn flushed_;
  Duration flush_time_{};  // From the news of a write on. Most flushes are over by then.

  Path located_;
  std::set<std::uint32_t> histories_;  // The timelines whose files a standby has.
  std::filesystem::file_time_type folder_changed_{};
  std::optional<Instant> listing_until_;
};

}  // namespace redogate::extract
