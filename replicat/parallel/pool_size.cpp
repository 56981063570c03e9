#include "replicat/parallel/pool_size.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "common/base/background.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kFewestAppliers = 2;
constexpr std::size_t kMostAppliers = 8;  // One thread prepares the batches for all.
constexpr std::uint64_t kShareOfMemory = 64;
constexpr std::size_t kShareOfSpareConnections = 4;

// That of a container, or of a systemd unit or its slice.
std::uint64_t within_control_group(std::uint64_t bytes) {
  std::ifstream groups{"/proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      if (std::uint64_t most = 0; std::ifstream{"/sys/fs/cgroup" / group / "memory.max"} >> most)
        bytes = std::min(bytes, most);
      if (group.empty()) break;
    }
  }
  return bytes;
}

}  // namespace

Machine Machine::this_one() {
  return {usable_cores(),
          within_control_group(static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)))};
}

// Half of the target is left to those who read it.
std::size_t choose_pool_size(const Machine& machine, const Capacity& target, std::uint64_t batch_bytes) {
  const std::size_t targets_cores = target.is_on_this_machine ? machine.cores : target.workers;
  return std::clamp(std::min({targets_cores / 2, target.spare_connections / kShareOfSpareConnections,
                              machine.memory_bytes / kShareOfMemory / batch_bytes}),
                    kFewestAppliers, kMostAppliers);
}

}  // namespace redogate::replicat
