#pragma once

#include "common/daemon/daemon.h"

namespace redogate::extract {

// Returns after a clean stop, or under --once when all durable log is captured.
void run_capture(Daemon& daemon);

}  // namespace redogate::extract
