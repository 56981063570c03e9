// Receives the WAL over the physical replication protocol, as a standby would. The server sends only what it has
// flushed. No slot is used for the stream, and no position is confirmed as flushed, so no commit ever waits for it.
// Where the log ends is asked in SQL, since a sender that is frozen looks like one that has nothing to send.
#pragma once

#include "common/postgres/replication_stream.h"
#include "extract/sources/postgres_wal/log/log_folders.h"
#include "extract/sources/postgres_wal/log/log_source.h"
#include "extract/sources/postgres_wal/log/source_server.h"

namespace redogate::extract {

class StreamSource final : public LogSource {
 public:
  // `archives` serve the segments that the server no longer has.
  StreamSource(FileSystem& files, SourceServer& server, const SourceIdentity& identity, std::uint32_t first_timeline,
               SharedArchives archives);

  Lsn poll(Lsn position) override;
  const TimelineHistory& history() const override { return history_; }
  std::size_t read(Lsn from, std::span<char> into) override;
  void distrust(Lsn at) override;
  std::string describe(Lsn at) const override { return archive_.describe(history_, at); }
  Wakeup wakeup() override;
  bool is_live() const override { return true; }

 private:
  void connect();
  void check_timeline_of_standby(Lsn replayed);
  std::size_t read_from_stream(Lsn from, std::span<char> into);
  bool receive(bool wait);  // False if nothing has come.
  bool is_archived(Lsn at) const;

  SourceServer& server_;
  const SourceIdentity& identity_;
  std::uint32_t first_timeline_;
  LogFolders archive_;
  TimelineHistory history_;
  std::uint64_t begun_on_connection_ = 0;  // The SQL connection, which must be to the same server.

  std::optional<postgres::ReplicationStream> stream_;
  std::optional<postgres::ReplicationStream> for_questions_;  // To a standby. One that streams takes none.
  Lsn timeline_checked_to_;
  std::uint32_t streamed_timeline_ = 0;  // 0 until the stream is started.
  Lsn unread_start_;
  Bytes unread_;  // The rest of the stream's latest message.
  bool reading_archive_ = false;
};

}  // namespace redogate::extract
