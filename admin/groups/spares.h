// A group's spares, and the machine that it runs on, as rgsci sees them.
#pragma once

#include "common/base/error.h"
#include "common/daemon/answer.h"
#include "common/daemon/home.h"

namespace redogate::admin {

// Why the group must not be started here while its last process, on another machine, may only be paused.
std::optional<Error> obstacle_to_takeover(const Home& home, const Group& group);

// Returns once the new process waits or runs the group. Throws if it cannot be a spare.
pid_t start_spare(const Home& home, const Settings& settings);
// Lifts a STOP in favour of a spare. False if none waits, or none has taken over within a few seconds.
bool start_by_spare(const Home& home, const Group& group);

void describe_machines(const Home& home, const Group& group, Answer& answer);
std::string mention_of_spares(const Home& home, const Group& group);  // For the end of a group's one line.

}  // namespace redogate::admin
