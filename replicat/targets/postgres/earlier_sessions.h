// The sessions of a replicat whose machine has died or hangs stay open on the target, with their locks. Each session
// therefore holds an advisory lock that names its group and its run, and a new run ends those of the others.
#pragma once

#include "common/postgres/connection.h"
#include "replicat/checkpoint/checkpoint_key.h"

namespace redogate::replicat {

// For each new session. It does nothing outside a daemon.
void succeed_earlier_sessions(postgres::Connection& connection, const CheckpointKey& key);

}  // namespace redogate::replicat
