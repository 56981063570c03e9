// Tells a dead TCP link from a peer that is only busy, while there is data to send.
//
// Keepalives cover only an idle link. TCP_USER_TIMEOUT covers the rest, but it also ends a link whose peer answers
// every probe and merely does not read, as a server does that waits for a lock. So this asks the kernel whether the
// peer's kernel still answers.
#pragma once

#include <cstdint>
#include <optional>

#include "common/base/clock.h"

namespace redogate {

inline constexpr std::chrono::seconds kLongestDeadLink{30};

class TcpWatch {
 public:
  explicit TcpWatch(Duration limit = kLongestDeadLink) : limit_{limit} {}

  // Call it about once a second. Never true of another kind of socket, or of one that has a TCP_USER_TIMEOUT.
  bool is_dead(int socket);

 private:
  Duration limit_;
  std::optional<Instant> looked_;
  std::optional<Instant> unanswered_since_;
  std::uint32_t segments_ = 0;
  Instant heard_{};
  std::optional<Instant> peers_last_probe_;
  bool peer_probes_often_ = false;
};

bool is_tcp(int socket);
// Keeps the kernel from backing off to two minutes between tries. It has no effect before Linux 6.15.
void probe_often(int socket);
// Closing it then resets the link, which a peer notices even if it has not read what came before.
void reset_on_close(int socket);

}  // namespace redogate
