// For what a server answers at once. A process that is frozen keeps its socket open, so only its silence gives it away.
// After such a failure, which has Code::kConnectionLost, the connection is of no further use.
#pragma once

#include "common/postgres/connection.h"

namespace redogate::postgres {

// `stop` is the one that the connection was made with.
void take_input_in_time(Connection& connection, const Signal& stop);
Result query_in_time(Connection& connection, const Signal& stop, const std::string& statement,
                     const std::vector<std::string>& parameters = {});

}  // namespace redogate::postgres
