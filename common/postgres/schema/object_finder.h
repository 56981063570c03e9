// Finds an object by what a definition says of it, on any server.
#pragma once

#include "common/change/definition.h"
#include "common/postgres/connection.h"

namespace redogate::postgres {

// By name, table and arguments, with `names` mapped. A relation may be of any kind. The search path must be empty.
std::optional<ObjectAddress> find_object(Connection& connection, const Definition& definition, const NameMapper& names);

// Where this server has the member of an extension that has this name: in the given schema, if there or nowhere.
TableName find_member_of_extension(Connection& connection, const TableName& name);

}  // namespace redogate::postgres
