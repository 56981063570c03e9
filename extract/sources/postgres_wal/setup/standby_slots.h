// An extract's slot on the other hosts of SOURCEDB. No slot is replicated, so each standby gets one of its own, and has
// the log at hand if it is promoted. An old primary that is no standby loses its slot.
#pragma once

#include <string>
#include <vector>

#include "common/change/position.h"
#include "common/postgres/login.h"

namespace redogate::extract {

struct SlotOnOtherHosts {
  postgres::Login login;
  std::string name;
  std::uint64_t system_id = 0;
  std::string own_server;  // The description of the connection to the one that is captured from.

  // Both return, in words, where they failed. A host that is away is no failure to keep(), which is run again and
  // again.
  std::vector<std::string> keep(Lsn oldest_needed, std::uint32_t timeline, bool is_at_standby) const;
  std::vector<std::string> drop() const;
};

}  // namespace redogate::extract
