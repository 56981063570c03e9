// Makes an object of the target agree with its definition, whatever the target had.
#pragma once

#include "common/postgres/connection.h"
#include "replicat/targets/interface/object_stores.h"

namespace redogate::replicat {

// For DdlEffect::kDefine, in an open transaction. Throws SqlError; then roll back.
DdlOutcome apply_definition(postgres::Connection& connection, const MappedDdl& ddl, bool ignores_owners);

}  // namespace redogate::replicat
