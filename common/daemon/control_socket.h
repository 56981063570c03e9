// The Unix socket of a running group. A client sends its request and shuts its side; the group replies and closes.
#pragma once

#include "common/base/unique_fd.h"
#include "common/daemon/home.h"
#include "common/daemon/requests.h"

namespace redogate {

inline constexpr std::size_t kLargestRequestBytes = 16 * kKiB;

// For the holder of the group's lock. Only this user may open the socket.
UniqueFd listen_for_requests(const Home& home, const std::string& group);
bool is_trusted_peer(int connection);
std::string encode(const Reply& reply);

// A refusal is thrown as an Error.
Reply send_request(const Home& home, const Group& group, std::string_view request, Duration patience);

}  // namespace redogate
