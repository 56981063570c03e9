// Moves a stopped replicat to another place in its trail, by moving its checkpoint row in the target.
// Each returns what was skipped, or will be applied again, in words for the operator.
#pragma once

#include "common/change/position.h"
#include "common/daemon/home.h"

namespace redogate::replicat {

std::string skip_next_transaction(const Home& home, const Settings& settings);
std::string move_to_time(const Home& home, const Settings& settings, Timestamp first_commit);
std::string move_to_position(const Home& home, const Settings& settings,
                             TrailPosition position);  // Between transactions.

}  // namespace redogate::replicat
