// Holds capture behind what the source's standbys have flushed: the synchronous ones, and each FAILOVERSTANDBY.
//
// A commit is in the primary's log before they have it, and a failover then undoes it without breaking any promise to
// the client. So the limit is the one at which the server itself lets commits return: with n standbys asked for, the
// n-th highest position among those that it counts. Redogate's own stream confirms no flush, and so is never counted.
#pragma once

#include "extract/sources/postgres_wal/log/source_server.h"

namespace redogate::extract {

class StandbyLimit {
 public:
  StandbyLimit(SourceServer& server, std::vector<std::string> named) : server_{server}, named_{std::move(named)} {}

  // How much of the log up to `flushed`, which the server has just reported, may be captured.
  Lsn confirmed_part(Lsn flushed);

  // As of that call. The standby may have been promoted, so a log that stands still proves nothing.
  bool misses_standby() const { return misses_standby_; }

  // These are for a caller that was given less than it wants.
  Duration pause() const;  // Before asking again.
  bool are_overdue() const;
  Error problem() const;

 private:
  Lsn flushed_by_synchronous(Lsn flushed);

  SourceServer& server_;
  std::vector<std::string> named_;
  std::string laggard_;  // The one of those that is furthest behind, if it sets the limit.
  Lsn confirmed_;
  bool misses_standby_ = false;
  std::uint64_t confirmed_on_connection_ = 0;
  std::optional<Instant> stuck_since_;
};

Error standbys_hidden_from(std::string_view role);

// For a snapshot, which a failover must not undo either. Throws if they do not get there in half a minute.
void wait_for_failover_standbys(postgres::Connection& connection, const std::vector<std::string>& named, Lsn position);

}  // namespace redogate::extract
