// Which trails a pump may write.
#pragma once

#include "common/daemon/home.h"

namespace redogate::admin {

struct Sender {
  std::string address;
  std::vector<std::string> names{};  // In its certificate; none in clear text.
};

std::string to_string(const Sender& sender);

// The trail's path. Throws an Error that says why not.
Path allowed_trail(const Home& home, const ManagerSettings& settings, const Sender& sender, const std::string& trail);

}  // namespace redogate::admin
