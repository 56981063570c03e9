#pragma once

#include "common/daemon/daemon.h"

namespace redogate::replicat {

// The work of redogate-replicat: returns after a clean stop, or under --once when the whole trail is applied.
void run_replicat(Daemon& daemon);

}  // namespace redogate::replicat
