// All that Redogate has made for its own work in a target database, by any replicat.
#pragma once

#include "replicat/feeds/catalog.h"

namespace redogate::replicat {

std::vector<OwnObject> list_own_objects(Target& target);  // Each before what it depends on.

// Removes this replicat's objects and checkpoints, and the shared objects that no other uses. Returns what went.
std::vector<OwnObject> remove_own_objects(Target& target, const std::function<void(const std::string&)>& warn);

}  // namespace redogate::replicat
