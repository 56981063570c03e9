// Waiting for an extract of this home to have the source's latest commits in its trail.
#pragma once

#include <functional>

#include "admin/groups/mistake.h"
#include "common/daemon/home.h"

namespace redogate::admin {

// False at the deadline. Throws if the extract is not running.
bool wait_for_capture(const Home& home, const Group& extract, Lsn position, Instant deadline);
// The same for ten minutes at most; an extract that is stopped is run once.
void capture_through(const Home& home, const Group& extract, Lsn position);
// That for any group, with its own way to `wait` until a deadline.
void catch_up(const Home& home, const Group& group, const std::function<bool(Instant)>& wait);

Error timed_out(const Group& group);

}  // namespace redogate::admin
