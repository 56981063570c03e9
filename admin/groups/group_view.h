// A group as seen from outside, whoever started it.
#pragma once

#include "common/daemon/status.h"

namespace redogate::admin {

struct GroupView {
  Group group;
  Status status;
  Duration lag;  // True lag: it grows while a group that has work is stuck or down, and not while one is idle.
  Duration since_checkpoint;
  std::uint64_t parked = 0;  // The transactions in a replicat's error queue.
};

bool is_capture(const Home& home, const Group& group);  // An extract that is no pump.

GroupView view_of(const Home& home, const Group& group);
// The extract that writes a replicat's trail, if it is in this home.
std::optional<GroupView> view_of_writer(const Home& home, const Group& replicat);

// Whether systemd started the group last, or has an enabled unit for it in this home.
bool belongs_to_systemd(const Home& home, const Group& group, const Status& status);

}  // namespace redogate::admin
