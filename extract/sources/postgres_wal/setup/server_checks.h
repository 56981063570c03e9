// What ADD EXTRACT asks of the server. Each finding comes with the statement that mends it.
#pragma once

#include "common/daemon/home.h"
#include "common/params/parameters.h"
#include "common/postgres/connection.h"
#include "extract/sources/findings.h"

namespace redogate::extract {

// A group that exists is not refused for want of a choice about LOGRETENTION. Only one that `begins_now` reads from
// the server's last checkpoint.
Findings check_server(postgres::Connection& connection, const Home& home, const LogSettings& log, bool is_new_group,
                      bool begins_now = true);

void check_encoding(postgres::Connection& connection, Findings& findings);
void check_names_postgres(const params::Draft& draft);  // In SOURCEDB.

}  // namespace redogate::extract
