#pragma once

#include "common/daemon/daemon.h"

namespace redogate::admin {

// The work of redogate-manager: returns after a request to stop. The groups go on without it.
void run_manager(Daemon& daemon);

}  // namespace redogate::admin
