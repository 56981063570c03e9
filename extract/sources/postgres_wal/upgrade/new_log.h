// Finds where capture can begin in a cluster that pg_upgrade has made, with nothing missed before that.
//
// pg_upgrade ends with pg_resetwal, whose checkpoint is the one record that follows no other. All that anyone has done
// to the new cluster comes after it. Not all of that log can be decoded: pg_upgrade runs the server once more without
// page images, and the operator may have started it with a lower wal_level. So the log is divided into the server's
// runs, and capture begins after the last that cannot be decoded. Even such a run's records name the files that they
// change, and none that committed may have changed a captured table or a catalog that the dictionary follows.
#pragma once

#include "extract/sources/postgres_wal/log/log_source.h"
#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract {

// `now` is a start point of the new cluster, and `log` has been polled up to `end`, beyond that. `old_end` is the last
// place known of the old cluster's log. Returns the start point that misses nothing, or throws.
WalState start_of_new_log(const Settings& settings, WalState now, LogSource& log, Lsn old_end, Lsn end);

}  // namespace redogate::extract
