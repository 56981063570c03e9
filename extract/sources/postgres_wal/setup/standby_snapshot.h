// Snapshots at a standby, which can write nothing, and whose snapshots do not list the running transactions.
//
// The list is worked out from each transaction's status just before and just after the snapshot is taken. One that
// had ended before is in the snapshot, and one that still runs afterwards is not. If one has committed in between, and
// the snapshot's own bounds do not decide it, the snapshot is given up for another.
#pragma once

#include <functional>

#include "common/change/snapshot.h"
#include "common/postgres/connection.h"

namespace redogate::extract {

// As catalog_snapshot.h has them for any server.
void wait_for_older_transactions_at_standby(postgres::Connection& connection,
                                            const std::function<void(const std::string&)>& tell);
Snapshot begin_snapshot_at_standby(postgres::Connection& connection);

// A position after every commit that is visible by now. Nothing once the standby has been promoted.
std::optional<Lsn> position_after_replayed_commits(postgres::Connection& connection);

}  // namespace redogate::extract
