// Which trails a pump may write, and which replicats its home may run commands on.
#pragma once

#include "common/daemon/home.h"
#include "common/net/pump_protocol.h"

namespace redogate::admin {

struct Sender {
  std::string address;
  std::vector<std::string> names{};  // In its certificate; none in clear text.
};

std::string to_string(const Sender& sender);

// The trail's path. Throws an Error that says why not.
Path allowed_trail(const Home& home, const ManagerSettings& settings, const Sender& sender, const std::string& trail);

// The replicat, if it reads a trail that the sender may write and has written. Throws an Error that says why not.
Group allowed_replicat(const Home& home, const ManagerSettings& settings, const Sender& sender,
                       const net::CommandRequest& request);

}  // namespace redogate::admin
