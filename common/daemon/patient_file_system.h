#pragma once

#include <memory>

#include "common/daemon/daemon.h"

namespace redogate {

// A stop that came while a write was waiting for room. The work in hand is half done, so it must not be checkpointed.
struct StoppedMidway : StopRequested {};

// The daemon's file system, except that a call that finds the disk full waits until there is room.
std::unique_ptr<FileSystem> patient_file_system(Daemon& daemon);

}  // namespace redogate
