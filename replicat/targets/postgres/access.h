// Gives an object of the target its owner and its privileges. All need an empty search path, and throw SqlError.
#pragma once

#include "common/change/definition.h"
#include "common/postgres/connection.h"

namespace redogate::replicat {

// `object` is as the target has it. Each returns whether it has changed anything.
bool set_owner(postgres::Connection& connection, const Definition& object, const std::string& owner);
// With `earlier`, only what differs between the two is changed.
bool set_grants(postgres::Connection& connection, const Definition& object, const Access& access,
                const std::optional<Access>& earlier);

// What a role's new objects get while it has no default privileges of this kind, which `object` names.
Access built_in_privileges(postgres::Connection& connection, const Definition& object);

}  // namespace redogate::replicat
