// The client's side of PostgreSQL's physical replication protocol.
#pragma once

#include "common/change/position.h"
#include "common/postgres/connection.h"

namespace redogate::postgres {

class ReplicationStream {
 public:
  // `stop` is the connection's. A server that falls silent while it is waited for counts as a lost connection.
  ReplicationStream(Connection replication, const Signal& stop) : connection_{std::move(replication)}, stop_{&stop} {}

  // Before start().
  struct Server {
    std::uint64_t system_id;
    std::uint32_t timeline;
  };
  Server identify();
  std::string timeline_history(std::uint32_t timeline);
  void start(std::uint32_t timeline, Lsn from);

  struct Piece {
    Lsn start;
    Bytes bytes;  // They live until the next call. Empty if nothing has come.
  };
  Piece receive(bool wait);
  void keep_alive();  // For a caller that takes nothing for a while.

  bool is_open() const { return !ended_ && connection_.is_open(); }
  int fd() const;

 private:
  struct Free {
    void operator()(char* message) const;
  };
  void report_position();

  Connection connection_;
  const Signal* stop_;
  std::unique_ptr<char, Free> message_;
  Lsn received_;
  Instant reported_{};
  bool ended_ = false;
};

}  // namespace redogate::postgres
