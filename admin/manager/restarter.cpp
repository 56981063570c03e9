#include "admin/manager/restarter.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <sstream>

#include "admin/groups/group_view.h"
#include "admin/groups/processes.h"
#include "admin/groups/spares.h"
#include "common/daemon/log.h"
#include "common/daemon/spare.h"
#include "common/daemon/tenure.h"

namespace redogate::admin {
namespace {

bool manager_began_as_spare() { return Tenure::current() != nullptr && Tenure::current()->began_as_spare(); }

}  // namespace

// The package's script lists the groups that it has stopped for an upgrade. AUTOSTART would also start those that an
// operator has stopped.
bool Restarter::resume_groups(StartCheck& starts) {
  const Path list = home_.lock_file(std::string{kManagerName}).replace_extension(".resume");
  const auto names = home_.files().read_whole(list, kMiB);
  if (!names) return false;
  std::istringstream words{*names};
  for (std::string name; words >> name;) {
    const auto group = home_.find_group(name);
    if (!group) continue;
    starts.expect(*group);
    start(*group, "it ran before the upgrade");
  }
  home_.files().remove(list);
  return true;
}

void Restarter::start_groups(StartCheck& starts) {
  if (resume_groups(starts)) return;
  for (const Group& group : home_.groups()) {
    const auto matches = [&](const GroupPattern& pattern) { return pattern.matches(group.kind, group.name); };
    const Status status = observe_status(home_, group.name);
    if (std::ranges::none_of(settings_.auto_start, matches) || status.is_alive()) continue;
    if (is_kept_down(home_, group) ? manager_began_as_spare() : !list_spares(home_, group).empty()) continue;
    if (belongs_to_systemd(home_, group, status)) {
      log_info(
          Code::kGroupState,
          fmt::format(
              "{} is left to systemd, which started it last or has a unit for it. One START in rgsci takes it over",
              to_string(group)));
    } else {
      starts.expect(group);
      start(group, "AUTOSTART");
    }
  }
}

void Restarter::restart_groups() {
  for (const Group& group : home_.groups()) {
    const auto last_first = std::views::reverse(settings_.auto_restart);
    const auto rule = std::ranges::find_if(
        last_first, [&](const RestartRule& one) { return one.groups.matches(group.kind, group.name); });
    if (rule != last_first.end()) tend(group, *rule, watched_[group.name]);
  }
}

void Restarter::tend(const Group& group, const RestartRule& rule, Watched& watched) {
  const Status status = observe_status(home_, group.name);
  if (status.state != RunState::kAbended || belongs_to_systemd(home_, group, status)) {
    watched.abended_since.reset();
    if (watched.given_up) watched.restarts.clear();  // The operator has started it, so its retries begin anew.
    watched.given_up = false;
    return;
  }
  const Instant now = steady_clock();
  if (!watched.abended_since) watched.abended_since = now;
  while (!watched.restarts.empty() && now - watched.restarts.front() >= rule.window) watched.restarts.pop_front();
  if (status.needs_operator || watched.restarts.size() >= rule.retries) {
    if (watched.given_up) return;
    watched.given_up = true;
    log_warning(
        Code::kGroupGivenUp,
        fmt::format("{} is not restarted{}: {}", to_string(group),
                    status.needs_operator ? "" : fmt::format(" for now, after {} retries", watched.restarts.size()),
                    status.problem));
    return;
  }
  if (now - *watched.abended_since < rule.wait) return;
  watched.abended_since.reset();
  watched.given_up = false;
  watched.restarts.push_back(now);
  start(group, fmt::format("AUTORESTART, retry {} of {}", watched.restarts.size(), rule.retries));
}

void Restarter::start(const Group& group, std::string_view why) {
  if (const auto obstacle = manager_began_as_spare() ? obstacle_to_takeover(home_, group) : std::nullopt) {
    return log_warning(obstacle->code(),
                       fmt::format("{} is not taken over: {}. Run START {} once its machine is surely down",
                                   to_string(group), obstacle->cause(), group.name));
  }
  log_info(Code::kGroupStarted,
           fmt::format("started {} as process {}: {}", to_string(group), launch(home_, group), why));
}

}  // namespace redogate::admin
