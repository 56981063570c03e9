// UNDO: the script that takes committed changes back on the source.
//
// The rows come from the log where that is still there, since it has every table and column whatever the parameters
// are or were. Otherwise they come from the trail, if that is known to have them all. Either way they are written
// with the tables' present names and columns, which is what the script will meet.
#pragma once

#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract {

void undo(const UndoContext& context, const WalState& state, const UndoRequest& request);

}  // namespace redogate::extract
