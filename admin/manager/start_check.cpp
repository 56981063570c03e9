#include "admin/manager/start_check.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/daemon/command_line.h"
#include "common/daemon/status.h"

namespace redogate::admin {

StartCheck::StartCheck(const Home& home) : home_{home}, deadline_{steady_clock() + std::chrono::seconds{5}} {}

void StartCheck::expect(const Group& group) { awaited_.push_back({group, read_status(home_, group.name).started}); }

void StartCheck::check() {
  std::erase_if(awaited_, [&](const Awaited& one) {
    const Status status = observe_status(home_, one.group.name);
    return status.is_alive() || status.started != one.started_before || !home_.find_group(one.group.name);
  });
  if (awaited_.empty() || steady_clock() < deadline_) return;
  const Group& group = awaited_.front().group;
  throw Error{Code::kGroupNotStarted, fmt::format("{} has not started", to_string(group)),
              fmt::format("Run {} {} to see why.", program_name(group.kind), group.name)};
}

}  // namespace redogate::admin
