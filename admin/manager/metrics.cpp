#include "admin/manager/metrics.h"

#include <fmt/core.h>

#include <map>

#include "admin/groups/group_view.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/daemon/answer.h"
#include "common/daemon/command_line.h"
#include "common/daemon/spare.h"
#include "common/daemon/statistics.h"

namespace redogate::admin {
namespace {

// Prometheus wants all samples of a metric together.
class Exposition {
 public:
  void add(std::string_view name, std::string_view help, const std::string& labels, double value) {
    std::string& text = metrics_[name];
    if (text.empty()) {
      text = fmt::format("# HELP redogate_{0} {1}\n# TYPE redogate_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
    }
    text += fmt::format("redogate_{}{{{}}} {}\n", name, labels, value);
  }
  void add(std::string_view name, std::string_view help, const std::string& labels, std::uint64_t count) {
    add(name, help, labels, static_cast<double>(count));
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, text] : metrics_) all += text;
    return all;
  }

 private:
  std::map<std::string_view, std::string> metrics_;
};

double seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

// Sums only: a series for each table would make thousands, and STATS has them.
void add_counters(const Counts& counts, const Group& group, const std::string& labels, Exposition& metrics) {
  using enum Counter;
  for (const auto& [counter, name] :
       {std::pair{kInserts, "insert"}, {kUpdates, "update"}, {kDeletes, "delete"}, {kTruncates, "truncate"}}) {
    metrics.add("operations_total", "Changes captured or applied.", fmt::format(R"({},operation="{}")", labels, name),
                counts[counter]);
  }
  metrics.add("ignored_total", "Changes left out by an IGNORE parameter or a filter.", labels, counts[kIgnored]);
  metrics.add("discards_total", "Changes dropped, and written to the discard file.", labels, counts[kDiscards]);
  if (group.kind != GroupKind::kReplicat) return;
  metrics.add("exceptions_total", "Changes that went to an exceptions map.", labels, counts[kExceptions]);
  metrics.add("errors_ignored_total", "Changes that failed, and that REPERROR ignored.", labels,
              counts[kErrorsIgnored]);
  for (const Counter counter :
       {kInsertConflicts, kUpdateConflicts, kMissingUpdateConflicts, kDeleteConflicts, kMissingDeleteConflicts}) {
    const std::string_view kind = to_string(counter).substr(0, to_string(counter).find(' '));
    metrics.add("conflicts_total", "Conflicts that were resolved.", fmt::format(R"({},kind="{}")", labels, kind),
                counts[counter]);
  }
  for (const auto& [counter, name] : {std::pair{kInsertCollisions, "insert"},
                                      {kUpdateCollisions, "update"},
                                      {kKeyUpdateCollisions, "key_update"},
                                      {kDeleteCollisions, "delete"}}) {
    metrics.add("collisions_total", "Collisions that were handled.", fmt::format(R"({},kind="{}")", labels, name),
                counts[counter]);
  }
}

void add_group(const Home& home, const Group& group, Exposition& metrics) {
  const GroupView view = view_of(home, group);
  const Status& status = view.status;
  const std::string labels = fmt::format(R"(group="{}",program="{}")", group.name, to_lower(to_string(group.kind)));
  for (const RunState state : {RunState::kStopped, RunState::kStarting, RunState::kRunning, RunState::kAbended}) {
    metrics.add("group_state", "1 for the state that the group is in.",
                fmt::format(R"({},state="{}")", labels, to_lower(to_string(state))), state == status.state ? 1.0 : 0.0);
  }
  metrics.add("group_waiting", "1 while the group waits for a database, a file or disk space.", labels,
              status.is_alive() && !status.problem.empty() ? 1.0 : 0.0);
  metrics.add("lag_seconds", "Age of the oldest change that the group has not dealt with.", labels, seconds(view.lag));
  metrics.add("checkpoint_age_seconds", "Time since the group last reported its position.", labels,
              seconds(view.since_checkpoint));
  metrics.add("spares", "Processes that wait to take the group over.", labels, list_spares(home, group).size());
  add_counters(Statistics::load(home, group.name).sum(), group, labels, metrics);
  if (const HeldBack& held = status.progress.held_back; !held.by.empty()) {
    metrics.add("held_back_seconds", "Age of the oldest rows that are kept for a subscriber or a view.",
                fmt::format("{},by={}", labels, Datum{printable(held.by)}.json), seconds(wall_clock() - held.since));
  }
  if (group.kind == GroupKind::kReplicat)
    metrics.add("parked_transactions", "Transactions in the error queue, which the target lacks.", labels, view.parked);
  if (group.kind != GroupKind::kExtract) return;
  metrics.add("open_transactions", "Source transactions that are open.", labels, status.progress.open_transactions);
  metrics.add("spill_bytes", "Bytes of open transactions that are spilled to disk.", labels,
              status.progress.spill_bytes);
  metrics.add("log_held_bytes", "Bytes of WAL from the oldest that a restart needs to the last that was read.", labels,
              status.progress.log_held_bytes);
}

Page metrics_page(const Home& home) {
  Exposition metrics;
  metrics.add("build_info", "Always 1.", fmt::format(R"(version="{}")", product_version()), 1.0);
  for (const Group& group : home.groups()) add_group(home, group, metrics);
  return {200, metrics.text(), "text/plain; version=0.0.4; charset=utf-8"};
}

// It gives no cause, since a cause may show a row's key.
Page health_page(const Home& home, const ManagerSettings& settings) {
  std::string problems;
  // That is the only problem that a manager reports of itself.
  if (!read_status(home, std::string{kManagerName}).problem.empty()) problems += "MANAGER cannot receive trails\n";
  for (const Group& group : home.groups()) {
    const GroupView view = view_of(home, group);
    if (view.status.state == RunState::kAbended) {
      problems += fmt::format("{} is ABENDED\n", to_string(group));
    } else if (view.status.is_alive() && view.status.progress.leaves_tables_out) {
      problems += fmt::format("{} leaves out the tables of an unfinished INSTANTIATE\n", to_string(group));
    } else if (view.status.is_alive() && settings.lag_critical && view.lag > *settings.lag_critical) {
      problems += fmt::format("{} lags by {}\n", to_string(group), format_duration(view.lag));
    }
    if (view.parked > 0) problems += fmt::format("{} has {} parked transaction(s)\n", to_string(group), view.parked);
  }
  return problems.empty() ? Page{200, "ok\n"} : Page{503, problems};
}

}  // namespace

Page serve_page(const Home& home, const ManagerSettings& settings, std::string_view path) {
  try {
    if (path == "/metrics") return metrics_page(home);
    if (path == "/healthz") return health_page(home, settings);
    return {404, "There are /metrics and /healthz.\n"};
  } catch (const std::exception& failure) {
    return {500, printable(failure.what()) + '\n'};
  }
}

}  // namespace redogate::admin
