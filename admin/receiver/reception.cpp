#include "admin/receiver/reception.h"

#include <fmt/core.h>

#include "admin/receiver/command_relay.h"
#include "admin/receiver/incoming_trail.h"
#include "common/base/background.h"
#include "common/daemon/log.h"
#include "common/net/pump_protocol.h"
#include "common/trail/load_files.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestIntroduction = 10s;
constexpr Duration kLongestSilence = 60s;
constexpr Duration kTimeBetweenSyncs = 50ms;

bool is_of_own_files(const Error& error) {
  const Code code = error.code();
  return code == Code::kDiskFull || code == Code::kFileAccess || code == Code::kTrailDamaged ||
         code == Code::kTrailMissing;
}

class Reception {
 public:
  Reception(const std::string& address, ReceptionDesk& desk)
      : desk_{desk}, sender_{address}, network_{desk.stop.fd(), synced_.fd()} {}

  void run(UniqueFd socket, std::atomic<bool>& is_admitted) {
    try {
      link_ = network_.adopt(std::move(socket), desk_.tls);
      const net::Link::Frame first = await_request();
      sender_.names = link_->peer_names();
      if (net::Say{first.kind} == net::Say::kCommand) return run_command(net::read_command(first.payload), is_admitted);
      net::OpenRequest request = net::read_open(first.payload);
      const Path trail = allowed_trail(desk_.home, desk_.settings, sender_, request.trail);
      if (request.earlier_loads == net::EarlierLoads::kReplaced)
        trail::remove_earlier_loads(desk_.home.files(), trail, request.identity);
      trail_ = trail;
      const bool appends = request.earlier_loads == net::EarlierLoads::kAppendedTo;
      if (appends) request.identity.trail_id = trail::id_to_append_with(desk_.home.files(), trail, request.identity);
      IncomingTrail::check_is_own(desk_.home.files(), trail, request.identity);
      is_admitted = true;
      if (appends) net::send_trail_id(*link_, request.identity.trail_id);
      receive(trail, request.identity);
    } catch (const Malformed& malformed) {
      drop({Code::kPeerMalformed, malformed.what(), ""});
    } catch (const Error& error) {
      if (!trail_.empty() && is_of_own_files(error)) desk_.note_failure(trail_, error.what());
      drop(error);
    }
  }

 private:
  void run_command(const net::CommandRequest& request, std::atomic<bool>& is_admitted) {
    const Group replicat = allowed_replicat(desk_.home, desk_.settings, sender_, request);
    is_admitted = true;
    log_info(Code::kReceiver, fmt::format("{} runs a command on {}", to_string(sender_), to_string(replicat)));
    relay_command(desk_.home, replicat, network_, *link_, desk_.stop);
  }

  net::Link::Frame await_request() {
    net::send_greeting(*link_);
    for (const Instant deadline = steady_clock() + kLongestIntroduction;
         steady_clock() < deadline && !desk_.stop.raised(); network_.wait(250ms)) {
      const auto frame = link_->receive(kLongestSilence);
      if (!frame) continue;
      if (net::Say{frame->kind} == net::Say::kOpen || net::Say{frame->kind} == net::Say::kCommand) return *frame;
      throw Malformed{"it does not begin by naming a trail"};
    }
    throw Error{Code::kConnectionLost, "it has named no trail within " + format_duration(kLongestIntroduction), ""};
  }

  void receive(const Path& path, const trail::Identity& identity) {
    ReceptionDesk::Seat& seat = desk_.seat_of(path);
    const std::uint64_t ticket = ++seat.latest;
    const std::lock_guard seated{seat.mutex};
    IncomingTrail trail{desk_.home.files(), path, identity};
    std::future<void> sync;  // Its thread ends before the seat is given up.
    log_info(Code::kReceiver,
             fmt::format("receiving from {} at {}", to_string(sender_), trail::describe(path, trail.end().end)));
    net::send_ready(*link_, trail.end());
    net::DataCodec codec;
    while (!desk_.stop.raised() && seat.latest == ticket) {
      while (const auto frame = link_->receive(kLongestSilence)) {
        if (net::Say{frame->kind} == net::Say::kAskClock) {
          if (link_->unsent_bytes() < kMiB) net::send_clock(*link_, wall_clock());
          continue;
        }
        const Bytes bytes = codec.read(*frame);
        trail.append(bytes);
        received_ += bytes.size();
      }
      network_.wait(acknowledge(trail, sync));
    }
  }

  // The sync runs beside the receiving, so that the link stays full. Returns how long there is nothing to do.
  Duration acknowledge(IncomingTrail& trail, std::future<void>& sync) {
    if (synced_.raised()) {
      synced_.lower();
      sync.get();
      desk_.note_failure(trail_, "");
      if (link_->unsent_bytes() < kMiB) net::send_acknowledgement(*link_, syncing_);
    }
    if (sync.valid() || syncing_ == received_) return 250ms;
    if (steady_clock() < next_sync_) return std::chrono::ceil<Duration>(next_sync_ - steady_clock());
    next_sync_ = steady_clock() + kTimeBetweenSyncs;
    syncing_ = received_;
    sync = run_in_background([this, &trail] {
      const std::unique_ptr<Signal, void (*)(Signal*)> wakes{&synced_, [](Signal* signal) { signal->raise(); }};
      trail.sync();
    });
    return 250ms;
  }

  // It listens for a moment longer, since closing with bytes unread could destroy the refusal on its way.
  void drop(const Error& error) {
    const std::string text = fmt::format("dropped the connection from {}: {}", to_string(sender_), error.what());
    if (error.code() == Code::kConnectionLost && link_ && link_->was_closed_by_peer()) {
      log_info(error.code(), text);
    } else {
      log_warning(error.code(), text);
    }
    if (!link_) return;
    net::send_refusal(*link_, error);
    synced_.lower();
    try {
      for (const Instant deadline = steady_clock() + 1s; steady_clock() < deadline && !desk_.stop.raised();) {
        network_.wait(50ms);
        while (link_->receive(kLongestSilence)) continue;
      }
    } catch (const Error&) {
      return;
    }
  }

  ReceptionDesk& desk_;
  Sender sender_;
  Path trail_;  // Once the sender is allowed it.
  Signal synced_;
  net::Network network_;
  std::unique_ptr<net::Link> link_;
  std::uint64_t received_ = 0;
  std::uint64_t syncing_ = 0;
  Instant next_sync_{};
};

}  // namespace

void receive_from(UniqueFd socket, const std::string& address, ReceptionDesk& desk, std::atomic<bool>& is_admitted) {
  try {
    Reception{address, desk}.run(std::move(socket), is_admitted);
  } catch (const std::exception& failure) {
    log_warning(Code::kReceiver, fmt::format("dropped the connection from {}: {}", address, failure.what()));
  }
}

}  // namespace redogate::admin
