// Sees to it that a session which we have left does not stay on the server with its locks.
#pragma once

#include "common/postgres/connection.h"

namespace redogate::postgres {

// Has the server notice a dead or closed link, also in the middle of a statement.
SessionId have_server_watch_link(Connection& connection);

// It waits a moment for the server to take the request, and no longer.
void cancel_statement(pg_conn* connection);

// Behind a proxy the server may never learn that a link is dead. So the next connection ends such sessions.
void note_abandoned(const SessionId& session);
void end_abandoned_sessions(Connection& connection);

}  // namespace redogate::postgres
