// What ADD EXTRACT asks of the server. Each finding comes with the statement that mends it.
#pragma once

#include "common/daemon/home.h"
#include "common/postgres/connection.h"
#include "extract/sources/postgres_wal/setup/findings.h"

namespace redogate::extract {

// A group that exists is not refused for want of a choice about LOGRETENTION. Only one that `begins_now` reads from
// the server's last checkpoint.
Findings check_server(postgres::Connection& connection, const Home& home, const LogSettings& log, bool is_new_group,
                      bool begins_now = true);

}  // namespace redogate::extract
