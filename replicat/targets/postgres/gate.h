// Runs a statement in this session with another role's rights and no more, so that the code which it calls can neither
// take the session's rights nor leave anything that would run with them later.
#pragma once

#include "common/postgres/connection.h"

namespace redogate::replicat {

// The server does not queue two changes to one row of a catalog: the second fails. Whoever makes a passing change, such
// as to lend a right, takes this first.
inline constexpr const char* kCatalogLock =
    "SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext('redogate.catalogs'))";

// Makes the role's gate, unless the session has it. A rollback takes it away again.
void open_gate(postgres::Connection& connection, const std::string& role);

// A statement in a gate has one parameter, an array of texts. This is its element of that number, from 1.
std::string gate_parameter(std::size_t number);

// SQL for an open gate, where `arguments` are expressions of type text. The first gives an empty row for each row that
// the statement touches. The second gives each row that it returns, as the text of a record named r.
std::string counted_in_gate(const std::string& role, const std::string& statement,
                            const std::vector<std::string>& arguments = {});
std::string records_from_gate(const std::string& role, const std::string& statement,
                              const std::vector<std::string>& arguments, std::string_view select_list);

// It opens the gate. The result is held in the server's memory first, and its columns have no names.
postgres::Result query_in_gate(postgres::Connection& connection, const std::string& role, const std::string& statement,
                               const std::vector<std::string>& parameters,
                               postgres::ResultFormat format = postgres::ResultFormat::kText);

// Conditions on the role with that oid: this session may use its gate; it has all of this session's rights anyway.
std::string may_act_as(const postgres::Connection& connection, std::string_view role_id);
std::string has_our_rights(std::string_view role_id);

// The refusal for when it may not. `why` ends the sentence "... must act as role x, ".
postgres::SqlError cannot_act_as(const postgres::Connection& connection, const std::string& role, std::string_view why);

}  // namespace redogate::replicat
