// SEND g, [NO]HANDLECOLLISIONS [s.t] and SEND g, REPORT HANDLECOLLISIONS.
#pragma once

#include "common/daemon/answer.h"
#include "common/params/scanner.h"
#include "replicat/apply/router.h"

namespace redogate::replicat {

// Nothing if the request is another.
std::optional<Answer> serve_collision_request(params::Scanner& in, const ReplicatSettings& settings,
                                              CollisionSwitches& switches);

}  // namespace redogate::replicat
