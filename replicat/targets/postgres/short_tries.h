// Runs DDL or a TRUNCATE so that readers do not queue behind its request for a lock.
//
// Each try waits only a moment, and a savepoint takes the request back. Three things would keep such tries from ever
// getting through, and each has its answer:
// - Readers overlap without a gap. When the holders have changed and the lock is still taken, one try is longer.
// - Autovacuum yields only to a wait of deadlock_timeout. So now and then a try is that long.
// - Others wait for a lock that the transaction has already, perhaps the holder itself. The transaction then gives way.
#pragma once

#include <functional>

#include "common/postgres/connection.h"

namespace redogate::replicat {

// With `stop` the caller is a replicat, which begins its transaction again after an Error with Code::kTargetBusy.
void run_in_short_tries(postgres::Connection& connection, const Signal* stop, const std::function<void()>& work);

}  // namespace redogate::replicat
