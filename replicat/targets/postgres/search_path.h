// The users' schemas stay in a session's path, for the target's own functions. But a function or operator there that
// has the name of a built-in one is chosen instead of it wherever its types fit better, in Redogate's statements too.
// So a schema that has such a look-alike, of a role that lacks the session's rights, is taken out.
#pragma once

#include "common/change/table_definition.h"
#include "common/postgres/connection.h"

namespace redogate::replicat {

// Once, for a new session. Code that runs as its owner keeps the whole path.
void keep_users_path(postgres::Connection& connection);

// For the session, or until the end of the transaction.
std::string narrowing_statement(bool is_local);

// Before DDL that may give a function or operator this name.
void narrow_path_for(postgres::Connection& connection, const TableName& name);

}  // namespace redogate::replicat
