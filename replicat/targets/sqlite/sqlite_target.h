#pragma once

#include "common/base/file_system.h"
#include "common/params/settings.h"
#include "replicat/apply/target.h"

namespace redogate::replicat {

std::unique_ptr<Target> open_sqlite_target(const Path& file, const TargetOptions& options, const CheckpointKey& key);

}  // namespace redogate::replicat
