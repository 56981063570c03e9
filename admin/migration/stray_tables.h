// Partitions and children that only the target has. Their rows show in a mapped table, yet no source table is compared
// with them.
#pragma once

#include "admin/migration/findings.h"
#include "admin/migration/sides.h"

namespace redogate::admin {

// `compared` has the names of the target's tables whose rows were compared.
Findings find_stray_tables(Sides& sides, const std::set<std::string>& compared);

}  // namespace redogate::admin
