#include "admin/groups/spares.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <thread>

#include "admin/groups/mistake.h"
#include "admin/groups/processes.h"
#include "common/daemon/command_line.h"
#include "common/daemon/spare.h"
#include "replicat/targets/kinds.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLookForSpareInterval = 20ms;
constexpr Duration kLongestStartOfSpare = 30s;
constexpr Duration kLongestTakeover = 10s;

void check_for_spare(const Home& home, const Settings& settings) {
  check_home_for_spare(home, settings);
  replicat::check_target_for_spare(home, settings);
}

}  // namespace

std::optional<Error> obstacle_to_takeover(const Home& home, const Group& group) {
  if (!read_status(home, group.name).is_alive() || !GroupLock::was_last_taken_on_another_host(home, group.name))
    return std::nullopt;
  try {
    check_for_spare(home, home.read_settings(group.name, group.kind));
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

pid_t start_spare(const Home& home, const Settings& settings) {
  const Group group{settings.kind, settings.group};
  check_for_spare(home, settings);
  const pid_t process = launch_spare(home, group);
  const auto is_it = [&](const Spare& spare) { return spare.holder.is_here && spare.holder.process == process; };
  for (const Instant deadline = steady_clock() + kLongestStartOfSpare;
       steady_clock() < deadline && ::waitpid(process, nullptr, WNOHANG) != process;
       std::this_thread::sleep_for(kLookForSpareInterval)) {
    if (GroupLock::holder(home, group.name) == process || std::ranges::any_of(list_spares(home, group), is_it))
      return process;
  }
  throw mistake(fmt::format("the spare of {} has not started", to_string(group)),
                fmt::format("See VIEW GGSEVT, or run {} with --spare to see why.", program_name(group.kind)));
}

bool start_by_spare(const Home& home, const Group& group) {
  if (list_spares(home, group).empty()) return false;
  const Timestamp last_start = read_status(home, group.name).started;
  let_run(home, group);
  for (const Instant deadline = steady_clock() + kLongestTakeover; steady_clock() < deadline;
       std::this_thread::sleep_for(kLookForSpareInterval)) {
    if (read_status(home, group.name).started != last_start) return true;
  }
  return false;
}

void describe_machines(const Home& home, const Group& group, Answer& answer) {
  const auto holder = GroupLock::find_holder(home, group.name);
  const std::vector<Spare> spares = list_spares(home, group);
  const bool has_host = holder && !holder->host.empty();
  answer.set("host", has_host ? Datum{holder->host} : Datum{nullptr}).begin_list("spares");
  if (has_host && (!holder->is_here || !spares.empty())) answer.show("Host", holder->host);
  const std::string_view until = !holder && is_kept_down(home, group) ? ", waiting for START" : "";
  for (const Spare& spare : spares) {
    answer.add("spares",
               Answer{}
                   .show("Spare", fmt::format("process {} on {}{}", spare.holder.process, spare.holder.host, until))
                   .set("process", spare.holder.process)
                   .set("host", spare.holder.host));
  }
}

std::string mention_of_spares(const Home& home, const Group& group) {
  const std::size_t count = list_spares(home, group).size();
  return count == 0 ? "" : fmt::format("  ({} spare{})", count, count == 1 ? "" : "s");
}

}  // namespace redogate::admin
