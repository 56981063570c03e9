#include "admin/receiver/command_relay.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "admin/groups/processes.h"
#include "common/net/pump_protocol.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostBytesInRelay = 4 * kMiB;
constexpr Duration kLongestSilenceInRelay = 30s;  // Both ends have a thread that speaks every second.
constexpr Duration kLongestJamInRelay = 60s;

void pass_frames(net::Link& from, net::Link& to) {
  while (to.unsent_bytes() < kMostBytesInRelay) {
    const auto frame = from.receive(kLongestSilenceInRelay);
    if (!frame) return;
    to.send(frame->kind, frame->payload);
  }
}

}  // namespace

void relay_command(const Home& home, const Group& replicat, net::Network& network, net::Link& peer,
                   const Signal& stop) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_system_error(errno, "make", "a pair of sockets");
  const auto worker = network.adopt(UniqueFd{ends[0]}, std::nullopt);
  launch_for_peer(home, replicat, UniqueFd{ends[1]}.get());
  net::send_admission(peer);
  try {
    for (Instant moved = steady_clock(); !stop.raised(); network.wait(250ms)) {
      pass_frames(peer, *worker);
      pass_frames(*worker, peer);
      // A link that is not read from cannot report its end.
      if (std::max(peer.unsent_bytes(), worker->unsent_bytes()) < kMostBytesInRelay) moved = steady_clock();
      if (steady_clock() - moved > kLongestJamInRelay) throw Error{Code::kConnectionLost, "it takes no more", ""};
    }
  } catch (const Error&) {
    if (worker->was_closed_by_peer())
      throw Error{Code::kInternal, "the rgsci that ran the command has ended", "See VIEW GGSEVT in that home."};
    if (!peer.was_closed_by_peer()) throw;
  }
}

}  // namespace redogate::admin
