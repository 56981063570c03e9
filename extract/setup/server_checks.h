// What ADD EXTRACT asks of the server. Each finding comes with the statement that mends it.
#pragma once

#include "common/daemon/home.h"
#include "common/postgres/connection.h"
#include "extract/setup/findings.h"

namespace redogate::extract {

Findings check_server(postgres::Connection& connection, const Home& home, const LogSettings& log);

}  // namespace redogate::extract
