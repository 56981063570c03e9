// The limits on time that a server, a database or a role may set for a session.
#pragma once

#include "common/postgres/connection.h"

namespace redogate::postgres {

// A copy, or a large transaction, takes as long as it takes, and other connections are idle meanwhile. A wait for a
// lock stays limited.
inline void lift_timeouts(Connection& connection) {
  std::string statements = "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0";
  if (connection.server_version() >= 140000) statements += "; SET idle_session_timeout = 0";
  if (connection.server_version() >= 170000) statements += "; SET transaction_timeout = 0";
  connection.execute(statements);
}

}  // namespace redogate::postgres
