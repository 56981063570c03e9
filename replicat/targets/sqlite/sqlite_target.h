#pragma once

#include "common/base/file_system.h"
#include "replicat/apply/target.h"

namespace redogate::replicat {

std::unique_ptr<Target> open_sqlite_target(const Path& file, const CheckpointKey& key);

}  // namespace redogate::replicat
