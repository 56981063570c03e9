#include "admin/migration/capture_wait.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <thread>

#include "admin/groups/processes.h"
#include "common/daemon/control_socket.h"
#include "common/daemon/group_lock.h"

namespace redogate::admin {

bool wait_for_capture(const Home& home, const Group& extract, Lsn position, Instant deadline) {
  using namespace std::chrono_literals;
  for (; steady_clock() < deadline; std::this_thread::sleep_for(10ms)) {
    const auto left = std::chrono::duration_cast<Duration>(deadline - steady_clock());
    const std::string reached = send_request(home, extract, "POSITION", std::max<Duration>(left, 1s)).text;
    if (parse_lsn(reached.substr(0, reached.find('\n'))) >= position) return true;
  }
  return false;
}

void capture_through(const Home& home, const Group& extract, Lsn position) {
  catch_up(home, extract, [&](Instant deadline) { return wait_for_capture(home, extract, position, deadline); });
}

void catch_up(const Home& home, const Group& group, const std::function<bool(Instant)>& wait) {
  if (GroupLock::holder(home, group.name)) {
    if (wait(steady_clock() + std::chrono::minutes{10})) return;
    throw mistake(fmt::format("{} is more than ten minutes behind", to_string(group)),
                  fmt::format("Run this again when LAG {} shows that it has caught up.", group.name));
  }
  int outcome = 0;
  if (::waitpid(launch(home, group, true), &outcome, 0) > 0 && outcome == 0) return;
  throw mistake(fmt::format("{} is not running, and failed to take the latest changes", to_string(group)),
                fmt::format("See VIEW REPORT {}.", group.name));
}

Error timed_out(const Group& group) {
  return mistake(fmt::format("{} did not get there within the timeout", to_string(group)),
                 fmt::format("See LAG {0} and ADVISE {0}.", group.name));
}

}  // namespace redogate::admin
