// The client's side of PostgreSQL's replication protocol, physical and logical.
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

  // `options` are for the slot's output plugin. The slot stays where it is until confirm().
  void start_logical(const std::string& slot, Lsn from, const std::string& options);
  // One message of the plugin. With no bytes it says that all commits before its `start` have been sent.
  std::optional<Piece> receive_logical();
  void confirm(Lsn durable);

  bool is_open() const { return !ended_ && connection_.is_open(); }
  int fd() const;

 private:
  struct Free {
    void operator()(char* message) const;
  };
  Bytes next_message(bool wait);
  void report_position(Lsn flushed = {});

  Connection connection_;
  const Signal* stop_;
  std::unique_ptr<char, Free> message_;
  Lsn received_;
  Instant reported_{};
  bool ended_ = false;
};

}  // namespace redogate::postgres
