// What would keep the target from taking definitions, found before any is applied.
#pragma once

#include <span>

#include "common/postgres/connection.h"
#include "replicat/targets/interface/object_stores.h"

namespace redogate::replicat {

// In an open transaction. Each record has a definition.
Obstacles find_obstacles(postgres::Connection& connection, std::span<const MappedDdl> records, bool ignores_owners);

}  // namespace redogate::replicat
