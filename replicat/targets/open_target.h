#pragma once

#include "common/base/waiting.h"
#include "common/daemon/home.h"
#include "replicat/apply/target.h"

namespace redogate::replicat {

// The target that TARGETDB names. `stop` may be null.
std::unique_ptr<Target> open_target(const Home& home, const Settings& settings, const CheckpointKey& key,
                                    const Signal* stop);

}  // namespace redogate::replicat
