#include "common/base/tcp_watch.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

namespace redogate {
namespace {

template <typename Value>
bool read_tcp_option(int socket, int option, Value& value) {
  socklen_t size = sizeof value;
  return ::getsockopt(socket, IPPROTO_TCP, option, &value, &size) == 0;
}

}  // namespace

bool TcpWatch::is_dead(int socket) {
  tcp_info info{};
  unsigned int own_timeout = 0;
  if (!read_tcp_option(socket, TCP_INFO, info) || !read_tcp_option(socket, TCP_USER_TIMEOUT, own_timeout) ||
      own_timeout != 0)
    return false;
  const Instant now = steady_clock();
  const Instant acknowledged = now - std::chrono::milliseconds{info.tcpi_last_ack_recv};
  if (!looked_ || info.tcpi_segs_in != segments_) {
    // A keepalive is the one segment that does not count as an acknowledgement.
    if (looked_ && acknowledged < *looked_ - std::chrono::milliseconds{50}) {
      peer_probes_often_ = peers_last_probe_ && now - *peers_last_probe_ < limit_ / 2;
      peers_last_probe_ = now;
    }
    segments_ = info.tcpi_segs_in;
    heard_ = now;
  }
  looked_ = now;

  const bool is_in_flight = info.tcpi_unacked > 0;
  const bool window_is_full = !is_in_flight && info.tcpi_notsent_bytes > 0;
  const bool awaits_answer =
      is_in_flight ? info.tcpi_last_data_sent < info.tcpi_last_ack_recv : window_is_full && info.tcpi_probes > 0;
  unanswered_since_ = awaits_answer ? std::optional{unanswered_since_.value_or(now)} : std::nullopt;
  const bool is_overdue = unanswered_since_ && now - *unanswered_since_ >= limit_ / 3;
  if (is_in_flight) return is_overdue && now - acknowledged >= limit_;
  // Our next probe may be minutes away, but the end of the peer's own shows as much.
  return window_is_full && now - heard_ >= limit_ && (is_overdue || peer_probes_often_);
}

void probe_often(int socket) {
  constexpr int kLongestRetransmissionTimeout = 44;  // TCP_RTO_MAX_MS, which older headers lack.
  constexpr int kMilliseconds = 8000;
  ::setsockopt(socket, IPPROTO_TCP, kLongestRetransmissionTimeout, &kMilliseconds, sizeof kMilliseconds);
}

void reset_on_close(int socket) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

bool is_tcp(int socket) {
  int protocol = 0;
  socklen_t size = sizeof protocol;
  return ::getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 && protocol == IPPROTO_TCP;
}

}  // namespace redogate
