// Holds capture behind what the source's synchronous standbys have flushed.
//
// A commit is in the primary's log before they have it, and a failover then undoes it without breaking any promise to
// the client. So the limit is the one at which the server itself lets commits return: with n standbys asked for, the
// n-th highest position among those that it counts. Redogate's own stream confirms no flush, and so is never counted.
#pragma once

#include "extract/sources/postgres_wal/log/source_server.h"

namespace redogate::extract {

class SynchronousStandbys {
 public:
  explicit SynchronousStandbys(SourceServer& server) : server_{server} {}

  // How much of the log up to `flushed`, which the server has just reported, may be captured.
  Lsn confirmed_part(Lsn flushed);

  // These are for a caller that was given less than it wants.
  Duration pause() const;  // Before asking again.
  bool are_overdue() const;
  Error problem() const;

 private:
  SourceServer& server_;
  Lsn confirmed_;
  std::uint64_t confirmed_on_connection_ = 0;
  std::optional<Instant> stuck_since_;
};

Error standbys_hidden_from(std::string_view role);

}  // namespace redogate::extract
