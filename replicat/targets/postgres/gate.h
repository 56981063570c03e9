// Runs a query in this session with another role's rights and no more, so that the code which it calls can neither take
// the session's rights nor leave anything that would run with them later.
#pragma once

#include "common/postgres/connection.h"

namespace redogate::replicat {

// The server does not queue two changes to one row of a catalog: the second fails. Whoever lends a right takes this
// first.
inline constexpr const char* kCatalogLock =
    "SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext('redogate.catalogs'))";

// Makes what gate_call() needs, unless the session has it. A rollback takes it away again.
void install_gate(postgres::Connection& connection);

// A text expression: the first value that `query` returns when `role` runs it, with `arguments`, a text[], as its $1.
// All three are SQL expressions.
std::string gate_call(std::string_view role, std::string_view query, std::string_view arguments);

// A condition on the role with that oid: this session may use the gate for it.
std::string may_act_as(const postgres::Connection& connection, std::string_view role_id);

// The refusal for when it may not. `why` ends the sentence "... must act as role x, ".
postgres::SqlError cannot_act_as(const postgres::Connection& connection, const std::string& role, std::string_view why);

}  // namespace redogate::replicat
