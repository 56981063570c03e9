// An extract that reads a trail, and sends it to other homes.
#pragma once

#include "common/daemon/daemon.h"

namespace redogate::extract {

void run_pump(Daemon& daemon);

}  // namespace redogate::extract
