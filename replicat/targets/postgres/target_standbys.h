// Tells when the target's standbys have a place in its log, so that a failover can no longer take the target back
// before it.
//
// A standby counts if it streams, or has done so while this connection lasted, or has a slot, or is one of the hosts of
// TARGETDB. One that is away, or whose position the role may not see, is waited for only so long: it may be gone for
// good, and the trail must not fill the disk.
#pragma once

#include "common/base/clock.h"
#include "common/change/position.h"
#include "common/postgres/connection.h"

namespace redogate::replicat {

class TargetStandbys {
 public:
  TargetStandbys(postgres::Connection& connection, const postgres::Login& login);

  void mark();  // Where the log is flushed to now.
  bool have_mark();

 private:
  postgres::Connection& connection_;
  std::int64_t expected_;
  std::string mark_ = "0/0";
  Instant marked_ = steady_clock();
};

}  // namespace redogate::replicat
