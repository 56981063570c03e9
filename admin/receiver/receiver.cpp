#include "admin/receiver/receiver.h"

#include <fmt/core.h>

#include <future>
#include <list>
#include <thread>

#include "admin/receiver/reception.h"
#include "common/daemon/log.h"
#include "common/daemon/site_settings.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostConnections = 128;
constexpr std::ptrdiff_t kMostStrangersOfOneAddress = 64;  // A pump may open that many trails at once.

}  // namespace

struct Receiver::State {
  struct Visitor {
    std::string address;
    std::atomic<bool> is_admitted = false;
    std::future<void> work{};
  };

  void accept(UniqueFd socket, const std::string& address) {
    const auto is_stranger = [&](const Visitor& other) { return other.address == address && !other.is_admitted; };
    if (visitors.size() >= kMostConnections ||
        std::ranges::count_if(visitors, is_stranger) >= kMostStrangersOfOneAddress) {
      if (steady_clock() < next_warning) return;
      next_warning = steady_clock() + 10s;
      return log_warning(Code::kReceiver, fmt::format("turned {} away: there are too many connections", address));
    }
    Visitor& visitor = visitors.emplace_back(address);
    visitor.work = std::async(std::launch::async, receive_from, std::move(socket), address, std::ref(desk),
                              std::ref(visitor.is_admitted));
  }

  void run() {
    while (!desk.stop.raised()) {
      try {
        visitors.remove_if([](const Visitor& visitor) {
          return !visitor.work.valid() || visitor.work.wait_for(0s) == std::future_status::ready;
        });
        network.wait(1s);
      } catch (const std::exception& failure) {
        log_warning(Code::kReceiver, fmt::format("cannot take a connection: {}", failure.what()));
      }
    }
  }

  ReceptionDesk desk;
  net::Network network{desk.stop.fd()};
  std::list<Visitor> visitors{};
  Instant next_warning{};
  std::jthread thread{};
};

Receiver::Receiver(const Home& home, const ManagerSettings& settings)
    : state_{new State{
          {home, settings, settings.receives_clear_text ? std::nullopt : std::optional{net::TlsFiles::of(home)}}}} {
  const std::string address = read_site_settings(home).receiver_address;
  state_->network.listen(address, settings.port.value(),
                         [this](UniqueFd socket, const std::string& from) { state_->accept(std::move(socket), from); });
  state_->thread = std::jthread{[this] { state_->run(); }};
  log_info(Code::kReceiver, fmt::format("receiving trails on {} port {}, {}", address, settings.port.value(),
                                        settings.receives_clear_text ? "in clear text" : "with TLS"));
}

Receiver::~Receiver() { state_->desk.stop.raise(); }

void Receiver::check() const {
  const std::lock_guard lock{state_->desk.mutex};
  if (state_->desk.failures.empty()) return;
  const auto& [trail, failure] = *state_->desk.failures.begin();
  throw Error{Code::kReceiver, fmt::format("trail {} cannot be written: {}", trail.string(), failure),
              "This ends when its pump has sent again, or with a restart of the manager."};
}

}  // namespace redogate::admin
