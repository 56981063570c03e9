// The client's side of PostgreSQL's physical replication protocol.
#pragma once

#include "common/change/position.h"
#include "common/postgres/connection.h"

namespace redogate::postgres {

class ReplicationStream {
 public:
  explicit ReplicationStream(Connection replication) : connection_{std::move(replication)} {}

  // Before start().
  struct Server {
    std::uint64_t system_id;
    std::uint32_t timeline;
    Lsn flushed;
  };
  Server identify();
  std::string timeline_history(std::uint32_t timeline);
  void start(std::uint32_t timeline, Lsn from);

  struct Piece {
    Lsn start;
    Bytes bytes;     // They live until the next call. Empty if nothing has come, or only news of the end.
    Lsn server_end;  // How far the server has said that it has flushed.
  };
  Piece receive(bool wait);

  bool is_open() const { return !ended_ && connection_.is_open(); }
  int fd() const;

 private:
  struct Free {
    void operator()(char* message) const;
  };
  void report_position();

  Connection connection_;
  std::unique_ptr<char, Free> message_;
  Lsn received_;
  Lsn server_end_;
  Instant reported_{};
  bool ended_ = false;
};

}  // namespace redogate::postgres
