#pragma once

#include "replicat/apply/workbench.h"
#include "replicat/targets/sqlite/database.h"

namespace redogate::replicat::sqlite {

std::unique_ptr<Workbench> make_workbench(const Database& database, Target& target, const CheckpointKey& key);

}  // namespace redogate::replicat::sqlite
