#pragma once

#include "common/base/waiting.h"
#include "common/params/settings.h"
#include "replicat/apply/target.h"

namespace redogate::replicat {

std::unique_ptr<Target> open_postgres_target(const postgres::Login& login, const TargetOptions& options,
                                             const CheckpointKey& key, const Signal* stop);

}  // namespace redogate::replicat
