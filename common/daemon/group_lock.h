// One process for each group. The kernel drops the lock when its holder dies, so it cannot go stale.
#pragma once

#include <sys/types.h>

#include <optional>

#include "common/base/unique_fd.h"
#include "common/daemon/home.h"

namespace redogate {

class GroupLock {
 public:
  GroupLock(const Home& home, const Group& group);  // Throws if another process holds it.

  // The process that holds the lock; 0 if it is in another PID namespace. Not for the holder itself, which would
  // lose the lock by closing the file.
  static std::optional<pid_t> holder(const Home& home, const std::string& group);

 private:
  UniqueFd file_;
};

}  // namespace redogate
