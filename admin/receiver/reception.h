// One connection of a pump, from its handshake to its end.
#pragma once

#include <map>
#include <mutex>

#include "admin/receiver/access.h"
#include "common/base/waiting.h"
#include "common/net/network.h"

namespace redogate::admin {

// What the connections of one manager share.
struct ReceptionDesk {
  // A trail has one writer. A pump that connects again takes over, since its old link may look alive for long.
  struct Seat {
    std::mutex mutex;
    std::atomic<std::uint64_t> latest = 0;
  };

  Seat& seat_of(const Path& trail) {
    const std::lock_guard lock{mutex};
    return seats[trail];
  }

  // A failure on this side, such as a full disk. It stands until that trail takes data again: then `text` is empty.
  void note_failure(const Path& trail, const std::string& text) {
    const std::lock_guard lock{mutex};
    if (text.empty()) {
      failures.erase(trail);
    } else {
      failures[trail] = text;
    }
  }

  const Home& home;
  const ManagerSettings& settings;
  std::optional<net::TlsFiles> tls;
  Signal stop{};
  std::mutex mutex{};
  std::map<Path, Seat> seats{};
  std::map<Path, std::string> failures{};
};

// `is_admitted` is set once it has been allowed its trail. Whatever goes wrong is logged.
void receive_from(UniqueFd socket, const std::string& address, ReceptionDesk& desk, std::atomic<bool>& is_admitted);

}  // namespace redogate::admin
