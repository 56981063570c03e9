// Checks MAP statements against the target, so that a mistake shows at the start and not at the first record.
#pragma once

#include "common/params/settings.h"
#include "replicat/apply/target.h"

namespace redogate::replicat {

// Throws for a table or schema that a MAP names outright and the target lacks.
void check_map_targets(const ReplicatSettings& settings, Target& target);

}  // namespace redogate::replicat
