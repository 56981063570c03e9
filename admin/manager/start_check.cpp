#include "admin/manager/start_check.h"

#include <fmt/core.h>

#include <algorithm>

#include "admin/groups/group_view.h"
#include "common/base/error.h"
#include "common/daemon/command_line.h"

namespace redogate::admin {

StartCheck::StartCheck(const Home& home, const ManagerSettings& settings)
    : home_{home}, deadline_{steady_clock() + std::chrono::seconds{5}} {
  for (const Group& group : home.groups()) {
    const auto matches = [&](const GroupPattern& pattern) { return pattern.matches(group.kind, group.name); };
    const Status status = observe_status(home, group.name);
    if (std::ranges::any_of(settings.auto_start, matches) && !status.is_alive() &&
        !belongs_to_systemd(home, group, status))
      awaited_.push_back({group, status.started});
  }
}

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
