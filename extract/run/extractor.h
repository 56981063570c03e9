#pragma once

#include "common/daemon/daemon.h"

namespace redogate::extract {

// The work of redogate-extract: returns after a clean stop, or under --once when all durable WAL is captured.
void run_extract(Daemon& daemon);

}  // namespace redogate::extract
