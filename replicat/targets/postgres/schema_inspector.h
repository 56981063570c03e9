#pragma once

#include <memory>

#include "common/postgres/connection.h"
#include "replicat/targets/interface/schema_inspector.h"

namespace redogate::replicat {

// `own_schema` is that of the checkpoint table.
std::unique_ptr<SchemaInspector> make_schema_inspector(postgres::Connection& connection, std::string own_schema);

}  // namespace redogate::replicat
