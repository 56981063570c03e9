#include "admin/manager/group_reports.h"

#include <fmt/core.h>

#include "admin/groups/group_view.h"
#include "common/daemon/log.h"

namespace redogate::admin {

void report_lag(const Home& home, const ManagerSettings& settings) {
  for (const Group& group : home.groups()) {
    const GroupView view = view_of(home, group);
    const bool is_critical = settings.lag_critical && view.unwanted_lag() > *settings.lag_critical;
    if (view.status.state == RunState::kStopped && !is_critical) continue;
    const std::string text = fmt::format("Lag for {} is {} (checkpoint updated {} ago)", to_string(group),
                                         format_duration(view.lag), format_duration(view.since_checkpoint));
    if (is_critical) {
      log_warning(Code::kLag, text);
    } else if (settings.lag_info ? view.lag >= *settings.lag_info : !settings.lag_critical) {
      log_info(Code::kLag, text);
    }
  }
}

void report_groups_down(const Home& home, const ManagerSettings& settings) {
  for (const Group& group : home.groups()) {
    const Status status = observe_status(home, group.name);
    if (status.is_alive()) continue;
    const std::string text = fmt::format("{} is {}{}{}", to_string(group), to_string(status.state),
                                         status.problem.empty() ? "" : ": ", status.problem);
    (status.state == RunState::kAbended || settings.down_critical ? log_warning : log_info)(Code::kGroupState, text);
  }
}

void report_groups_up(const Home& home) {
  for (const Group& group : home.groups()) {
    const Status status = observe_status(home, group.name);
    if (status.is_alive())
      log_info(Code::kGroupState,
               fmt::format("{} is {}, as process {}", to_string(group), to_string(status.state), status.process));
  }
}

}  // namespace redogate::admin
