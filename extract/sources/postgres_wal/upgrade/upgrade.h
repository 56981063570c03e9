// ALTER EXTRACT with UPGRADE: moves an extract to the cluster that pg_upgrade has made of its source.
//
// The trail can go on because pg_upgrade keeps the OIDs of tables and the numbers of their columns, and lets LSNs and
// xids grow. old_log.h and new_log.h say why nothing is missed on either side, and renumbering.h how CSNs keep their
// order. Until the caller stores the result, the extract is still that of the old cluster, so this can be run again.
#pragma once

#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract {

WalState upgraded_state(const Home& home, const Settings& settings, const UpgradeRequest& request, UpgradeHost& host,
                        const Notify& warn);

}  // namespace redogate::extract
