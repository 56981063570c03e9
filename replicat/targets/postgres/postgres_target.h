#pragma once

#include "common/base/waiting.h"
#include "common/daemon/home.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

std::unique_ptr<Target> open_postgres_target(const Home& home, const Settings& settings, const CheckpointKey& key,
                                             const Signal* stop);

}  // namespace redogate::replicat
