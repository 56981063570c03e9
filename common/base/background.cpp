#include "common/base/background.h"
#include <sched.h>

namespace redogate {

bool has_threads() { return true; }

std::size_t usable_cores() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  return static_cast<std::size_t>(CPU_COUNT(&allowed));
}

}  // namespace redogate
