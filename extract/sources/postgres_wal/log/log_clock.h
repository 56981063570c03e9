// Tells up to what time the log that has been read is complete, with nothing written on the source.
//
// There are three proofs, and the latest time wins.
//  - A primary that was asked at time T and said that its log ends at L has no earlier commit beyond L.
//  - A standby's own end proves nothing. But its WAL receiver knows where the sender's log ended at its last message.
//    The sender may be a standby too, and cut off. Only target_session_attrs in the receiver's connection rules that
//    out; without it, the sender is believed for two minutes after the last commit.
//  - Commits are logged in the order of their times, so the log is complete up to the last one read. This is all that
//    there is in a backlog, and for an archive.
// Nothing here moves by itself, so while the source is out of reach or capture is held back, the time stands still.
#pragma once

#include <deque>

#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/source.h"

namespace redogate::extract {

class LogClock {
 public:
  explicit LogClock(SourceServer& server) : server_{server} {}

  void note_end(Lsn end, Timestamp asked_at);  // Of the server's log. It may ask the server more.
  void note_read(Lsn through);
  Timestamp proven() const { return proven_; }  // By the server's word.
  bool doubts_sender() const { return doubts_sender_; }

  // `log_time` may be by the source's clock or by this one.
  std::optional<Source::Completeness> completeness(Timestamp log_time, bool is_live);

 private:
  struct Proof {
    Lsn end;
    Timestamp time;
  };

  void ask_server();
  void expect(Proof proof);

  SourceServer& server_;
  std::uint64_t asked_on_connection_ = 0;
  Instant next_question_{};
  bool is_standby_ = false;
  bool doubts_sender_ = false;
  bool has_warned_ = false;
  std::optional<Duration> source_ahead_;
  Duration flush_delay_{};
  std::deque<Proof> awaited_;  // Ascending.
  Timestamp proven_{};
};

}  // namespace redogate::extract
