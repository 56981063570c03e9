// PURGEOLDEXTRACTS. A file goes only when the durable checkpoint of every group, in any home, is in a later one.
#pragma once

#include "common/daemon/home.h"

namespace redogate::admin {

// Purges the trails that `due` names, as far as each of `rules` that names them allows.
// If a checkpoint of this home cannot be read it throws, and removes nothing. A recorded reader that is out of reach
// does the same for its own trail.
void purge_trails(const Home& home, const PurgeRule& due, const std::vector<PurgeRule>& rules);

}  // namespace redogate::admin
