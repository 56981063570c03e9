// PURGEOLDEXTRACTS. A file goes only when every group's durable checkpoint is in a later one.
#pragma once

#include "common/daemon/home.h"

namespace redogate::admin {

// Purges the trails that `due` names, as far as each of `rules` that names them allows.
// If any group's checkpoint cannot be read it throws, and removes nothing.
void purge_trails(const Home& home, const PurgeRule& due, const std::vector<PurgeRule>& rules);

}  // namespace redogate::admin
