// What every SQL connection goes through before its first statement.
#pragma once

#include "common/postgres/connection.h"

namespace redogate::postgres {

// Throws kPooler, having set nothing, unless the server's session is this connection's alone.
void refuse_pooler(Connection& connection);
Error pooler_error(std::string_view cause);

// Overrides what the server, the database, the role or PGOPTIONS may have set and could change a result.
void use_own_settings(Connection& connection);

}  // namespace redogate::postgres
