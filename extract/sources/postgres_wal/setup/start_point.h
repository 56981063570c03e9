// Finds where a new extract begins, on a server that may be under load.
//
// Reading begins at a redo point. Once every transaction that was open at that time has ended, a snapshot gives the
// dictionary. Whatever the snapshot does not show began to write after the redo point, and is captured whole.
#pragma once

#include <functional>

#include "common/postgres/connection.h"
#include "extract/sources/postgres_wal/log/timeline.h"
#include "extract/sources/postgres_wal/recovery/wal_state.h"
#include "extract/sources/postgres_wal/wal/wal_bytes.h"

namespace redogate::extract {

// The first state of an extract. `tell` hears whom it is waiting for. `newer_redo` is the redo point of a
// checkpoint that the server has begun, for a caller that cannot count on any log before it.
WalState take_start_point(postgres::Connection& connection, std::optional<Lsn> newer_redo,
                          const std::function<void(const std::string&)>& tell);

bool try_checkpoint(postgres::Connection& connection);  // False if the role may not.

// A standby cannot be asked for it. This throws if the last of its log, which ends at `end`, shows that it is too low.
void check_primarys_wal_level(const WalState& state, WalBytes& log, Lsn end);

// For a state that was taken at a standby, whose SQL tells only an earlier timeline.
void set_timelines(WalState& state, const TimelineHistory& history);

// An archive that began a moment ago may never get the segments since the server's last redo point. This returns once
// it has all of them that are finished, and asks for a checkpoint if that helps and the role may.
void wait_for_archived_redo_point(postgres::Connection& connection, std::uint32_t timeline,
                                  const std::function<bool(const std::string&)>& is_archived,
                                  const std::function<void(const std::string&)>& tell);

}  // namespace redogate::extract
