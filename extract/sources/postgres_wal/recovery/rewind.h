// Takes an extract's checkpoints back to where a new timeline left the old one. The trail must have nothing from after
// that fork, so only the dictionary and the prepared transactions have to be put back as they were.
#pragma once

#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract {

// Throws, and changes nothing, if the fork is further back than the checkpoint remembers.
WalState rewound(WalState state, LogPoint fork);

// A BR checkpoint from after the fork becomes one at the fork. If that cannot be done it is removed, with a warning.
// Throws if it may be whole but cannot be read; `restart` tells the operator where normal recovery would begin.
void rewind_bounded_recovery(BoundedRecovery& saved, LogPoint fork, std::string_view restart);

}  // namespace redogate::extract
