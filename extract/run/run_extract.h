#pragma once

#include "common/daemon/daemon.h"

namespace redogate::extract {

// The work of redogate-extract: a capture, a pump or an initial load, as the group was added.
void run_extract(Daemon& daemon);

}  // namespace redogate::extract
