// A command that another home runs on a replicat of this one. An rgsci of its own does the work, since a command takes
// the group's environment and locks, which belong to a process. The manager only passes frames between the two.
#pragma once

#include "common/base/waiting.h"
#include "common/net/network.h"

namespace redogate::admin {

// Returns when the peer has closed the link, or at `stop`. Throws an Error if either link breaks.
void relay_command(const Home& home, const Group& replicat, net::Network& network, net::Link& peer, const Signal& stop);

}  // namespace redogate::admin
