#include "admin/manager/log_watch.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>

#include "admin/groups/log_check.h"
#include "admin/groups/processes.h"
#include "common/daemon/log.h"

namespace redogate::admin {
namespace {

// Only a child that has not been reaped gives 0, so its id is nobody else's.
bool is_under_way(pid_t check) { return ::waitpid(check, nullptr, WNOHANG) == 0; }

}  // namespace

LogWatch::~LogWatch() {
  for (const auto& [group, check] : checks_) {
    if (is_under_way(check) && ::kill(check, SIGKILL) == 0) ::waitpid(check, nullptr, 0);
  }
}

void LogWatch::tend() {
  std::erase_if(checks_, [](const auto& entry) { return !is_under_way(entry.second); });
  for (const Group& group : home_.groups()) {
    if (!is_capture(home_, group) || checks_.contains(group.name)) continue;
    warn_if_at_risk(group);
    checks_.emplace(group.name, launch_log_check(home_, group));
  }
}

void LogWatch::warn_if_at_risk(const Group& extract) {
  const std::optional<LogCheck> check = read_log_check(home_, extract.name);
  if (!check || !check->hold || !is_at_risk(*check->hold, view_of(home_, extract))) {
    at_risk_.erase(extract.name);
  } else if (at_risk_.insert(extract.name).second) {
    log_warning(Code::kLogAtRisk, fmt::format("the WAL that {} needs is at risk: {}. Next step: see HELP RG-1409.",
                                              to_string(extract), describe_hold(*check->hold)));
  }
}

}  // namespace redogate::admin
