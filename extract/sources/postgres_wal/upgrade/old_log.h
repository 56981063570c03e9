// Shows that the trail has all that the old cluster committed, and nothing that the new one lacks.
//
// pg_upgrade leaves the old cluster's next transaction id in the new one, as the frozen id of template0, and hands on
// its commit log. So no more is needed if the extract has seen no later id, and has seen every earlier one end that the
// commit log does not call aborted. Otherwise the old log is captured up to a shutdown that has just that next id.
#pragma once

#include "common/postgres/connection.h"
#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract {

// `upgraded` is a connection to the new cluster. `old_log` may be empty. Throws if it cannot be shown.
void finish_old_log(const Home& home, const Settings& settings, postgres::Connection& upgraded, const Path& old_log,
                    UpgradeHost& host, const Notify& tell);

// With the epoch that brings it closest to `near`. In a cluster that initdb has made, it is a low number.
std::uint64_t ask_next_xid_of_old_cluster(postgres::Connection& upgraded, std::uint64_t near);
std::string way_on_without_log(const std::string& group);

}  // namespace redogate::extract
