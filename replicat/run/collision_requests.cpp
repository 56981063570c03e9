#include "replicat/run/collision_requests.h"

#include <fmt/core.h>

#include "common/daemon/log.h"

namespace redogate::replicat {
namespace {

Answer describe(std::string_view tables, bool on, std::string_view set_by) {
  return Answer{}
      .say(fmt::format("{}HANDLECOLLISIONS for {}, by {}", on ? "" : "NO", tables, set_by))
      .set("tables", tables)
      .set("handle_collisions", on)
      .set("set_by", set_by);
}

}  // namespace

std::optional<Answer> serve_collision_request(params::Scanner& in, const ReplicatSettings& settings,
                                              CollisionSwitches& switches) {
  if (in.accept("REPORT")) {
    in.expect("HANDLECOLLISIONS");
    in.expect_end();
  } else if (const bool on = in.accept("HANDLECOLLISIONS"); on || in.accept("NOHANDLECOLLISIONS")) {
    const auto tables = in.at_end() ? std::nullopt : std::optional{in.source_table()};
    in.expect_end();
    if (!tables) switches.clear();
    switches.push_back({tables, on});
    log_warning(Code::kCollision, fmt::format("HANDLECOLLISIONS is {} for {} until the replicat stops",
                                              on ? "on" : "off", tables ? tables->text() : "all tables"));
  } else {
    return std::nullopt;
  }
  Answer answer;
  answer.begin_list("rules");
  if (switches.empty() || switches.front().tables) {
    for (const MapRule& rule : settings.maps)
      answer.add("rules", describe(rule.source.text(), rule.toggles.handle_collisions, "MAP"));
  }
  for (const auto& [tables, on] : switches) answer.add("rules", describe(tables ? tables->text() : "*.*", on, "SEND"));
  for (const MapRule& rule : settings.maps) {
    if (rule.logs_values() && !switches.empty())
      answer.add("rules", describe(rule.source.text(), false, "MVLOG, whatever SEND says"));
  }
  return answer;
}

}  // namespace redogate::replicat
