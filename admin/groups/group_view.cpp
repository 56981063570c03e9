#include "admin/groups/group_view.h"

#include <fmt/core.h>

#include "common/base/error.h"
#include "common/daemon/command_line.h"
#include "common/trail/reader.h"
#include "extract/pump/pump_checkpoint.h"
#include "extract/run/extract_group.h"
#include "replicat/run/error_queue.h"
#include "replicat/run/replicat_group.h"

namespace redogate::admin {
namespace {

constexpr const char* kHomeOfUnits = "/var/lib/redogate";
constexpr const char* kEnabledUnits = "/etc/systemd/system/multi-user.target.wants";

std::optional<Timestamp> oldest_waiting_commit(const Home& home, const Group& group) {
  if (group.kind == GroupKind::kReplicat)
    return replicat::oldest_waiting_commit(home, replicat::inspect_replicat(home, group.name));
  const extract::PumpCheckpoint pump = extract::read_pump_checkpoint(home, group.name);
  trail::Reader reader{home.files(), home.resolve(pump.trail), pump.slowest().csn};
  return reader.next() == trail::Reader::Event::kBegin ? std::optional{reader.transaction().commit_time} : std::nullopt;
}

}  // namespace

bool is_capture(const Home& home, const Group& group) {
  return group.kind == GroupKind::kExtract && !extract::is_pump(home, group.name);
}

GroupView view_of(const Home& home, const Group& group) {
  const Status status = observe_status(home, group.name);
  const Timestamp now = wall_clock();
  GroupView view{group, status, status.lag_at(now),
                 status.reported == Timestamp{} ? Duration{} : now - status.reported};
  if (group.kind == GroupKind::kReplicat) view.parked = replicat::ErrorQueue{home, group.name}.size();
  if (group.kind == GroupKind::kManager || is_capture(home, group) ||
      (status.is_alive() && view.lag == status.progress.lag && status.reported >= status.started))
    return view;
  // A replicat or pump that is down or silent cannot say, but its trail can.
  try {
    const auto waiting = oldest_waiting_commit(home, group);
    view.lag = waiting ? std::max(now - *waiting, Duration{}) : Duration{};
  } catch (const Error& error) {
    view.lag = std::max(view.lag, Duration{std::chrono::seconds{1}});  // It is not known, but it is not zero.
    if (view.status.problem.empty()) view.status.problem = error.what();
  }
  return view;
}

std::optional<GroupView> view_of_writer(const Home& home, const Group& replicat) {
  try {
    const Path trail = home.resolve(replicat::inspect_replicat(home, replicat.name).trail);
    for (const Group& group : home.groups()) {
      const auto is_it = [&](const extract::TrailFacts& written) { return home.resolve(written.name) == trail; };
      if (is_capture(home, group) && std::ranges::any_of(extract::inspect_extract(home, group.name).trails, is_it))
        return view_of(home, group);
    }
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // The damaged group's own INFO says so.
  }
}

bool belongs_to_systemd(const Home& home, const Group& group, const Status& status) {
  std::error_code ignored;
  const Path unit = Path{kEnabledUnits} / fmt::format("{}@{}.service", program_name(group.kind), group.name);
  return status.under_systemd ||
         (std::filesystem::equivalent(home.root(), kHomeOfUnits, ignored) && std::filesystem::exists(unit, ignored));
}

}  // namespace redogate::admin
