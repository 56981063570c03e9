// Follows the rename of a role on the source. Under its old name the target's role would keep rights that a later
// REVOKE, which has the new name, could not take away.
#pragma once

#include "common/postgres/connection.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

// Throws a Refusal if the role has rights in this database, and is not one that the replicat may rename.
DdlOutcome rename_role(postgres::Connection& connection, const MappedDdl& ddl);

}  // namespace redogate::replicat
