#pragma once

#include "common/base/clock.h"
#include "common/postgres/connection.h"

namespace redogate::postgres {

// To the microsecond, so that it tells a server from its copies.
Timestamp server_start(Connection& connection);

}  // namespace redogate::postgres
