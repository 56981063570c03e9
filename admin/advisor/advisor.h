// Turns what a group did between two samples into a table of stages, and says what holds it back.
#pragma once

#include <optional>

#include "common/base/activity.h"
#include "common/daemon/answer.h"
#include "common/params/settings.h"

namespace redogate::admin {

// Another session's lock that the replicat's connections were seen to wait for.
struct Blocker {
  std::string description;
  double share = 0;  // Of the looks.
};

struct Advice {
  std::string name;  // For scripts.
  std::string bottleneck;
  std::string next_step;
};

void describe_stages(GroupKind kind, const ActivitySample& spent, Answer& answer);

// Nothing if the group keeps up.
std::optional<Advice> find_bottleneck(const Settings& settings, const ActivitySample& spent, const Blocker& blocker);

}  // namespace redogate::admin
