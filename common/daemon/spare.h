// A spare is a process that waits for a group's lock, and runs the group once it has it. It takes over however the
// holder has ended, unless an operator has stopped the group itself.
#pragma once

#include <functional>
#include <vector>

#include "common/base/waiting.h"
#include "common/daemon/group_lock.h"

namespace redogate {

// While it waits, a spare holds a lock of its own, by which it is found and stopped like a group.
struct Spare {
  Group seat;
  LockHolder holder;
};

std::vector<Spare> list_spares(const Home& home, const Group& group);

// From STOP or KILL until the next start that is no spare's.
void keep_down(const Home& home, const Group& group);
void let_run(const Home& home, const Group& group);
bool is_kept_down(const Home& home, const Group& group);

// Throws unless the files that the group writes are where no two machines can write them at once.
void check_home_for_spare(const Home& home, const Settings& settings);
bool may_be_shared(const Home& home);  // With another machine.

struct Takeover {
  GroupLock lock;
  std::optional<LockHolder> from;  // The last holder that it saw.
};

// Nothing if it is stopped first, or the group is deleted. `start_over` is as a Tenure's.
std::optional<Takeover> wait_as_spare(const Home& home, const Group& group, const Signal& stop,
                                      const std::function<void()>& start_over);

}  // namespace redogate
