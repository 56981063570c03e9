// Where a replicat starts: its checkpoint file is held against the trail and the target.
#pragma once

#include "replicat/checkpoint/checkpoint_file.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

// Notes which trail it is, the first time. Throws if it is another since then; false if it has no files.
bool identify_trail(const Home& home, Checkpoint& checkpoint);
// The last transaction that the target has. It creates the target's row the first time, and throws if that has gone.
Csn find_position(const Home& home, const std::string& group, Checkpoint& checkpoint, Target& target);

}  // namespace redogate::replicat
