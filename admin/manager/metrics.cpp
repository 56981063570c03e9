#include "admin/manager/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "admin/groups/group_view.h"
#include "admin/groups/log_check.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/daemon/answer.h"
#include "common/daemon/command_line.h"
#include "common/daemon/spare.h"
#include "common/daemon/statistics.h"

namespace redogate::admin {
namespace {

constexpr Duration kUsualCriticalLag = std::chrono::minutes{10};
constexpr Duration kLongestRound = std::chrono::minutes{5};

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

void add_log_of_source(const Home& home, const GroupView& view, const std::string& labels, Exposition& metrics) {
  const std::optional<LogCheck> check = read_log_check(home, view.group.name);
  const std::optional<extract::LogHold> hold = check ? check->hold : std::nullopt;
  std::uint64_t held = view.status.is_alive() || !hold ? view.status.progress.log_held_bytes : 0;
  if (hold) held = std::max({held, hold->needed_bytes, hold->slot_bytes.value_or(0)});
  metrics.add("log_held_bytes", "Bytes of WAL from the oldest that is held or needed to the source's end.", labels,
              held);
  if (check) {
    metrics.add("log_check_age_seconds", "Time since the source last told the manager of its WAL.", labels,
                seconds(wall_clock() - check->time));
  }
  if (!hold) return;
  metrics.add("log_at_risk", "1 if the source may soon remove WAL that a restart needs, or has.", labels,
              is_at_risk(*hold, view) ? 1.0 : 0.0);
  if (hold->slot_bytes)
    metrics.add("slot_bytes", "Bytes of WAL that the retention slot holds.", labels, *hold->slot_bytes);
  if (hold->margin_bytes) {
    metrics.add("log_margin_bytes", "Bytes of WAL that may be written before some that is needed can be removed.",
                labels, *hold->margin_bytes);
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
  metrics.add("lag_seconds", "How far the group is behind the source's commits. Silence upstream counts.", labels,
              seconds(view.lag));
  if (status.progress.deferral > Duration{})
    metrics.add("deferred_seconds", "The part of the lag that DEFERAPPLYINTERVAL asks for.", labels,
                seconds(view.deferred));
  if (view.heartbeat) {
    metrics.add("heartbeat_age_seconds",
                "Time since the extract wrote the latest heartbeat that has reached the group.", labels,
                seconds(std::max(wall_clock() - view.heartbeat->hops.front().time, Duration{})));
  }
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
  add_log_of_source(home, view, labels, metrics);
}

Page metrics_page(const Home& home, const Jobs& jobs) {
  Exposition metrics;
  metrics.add("build_info", "Always 1.", fmt::format(R"(version="{}")", product_version()), 1.0);
  const bool is_stuck = jobs.since_last_round() > kLongestRound;
  for (const Jobs::Outcome& outcome : jobs.outcomes()) {
    metrics.add("manager_failing", "1 while the manager cannot do that duty.",
                fmt::format(R"(duty="{}")", outcome.duty.name), is_stuck || !outcome.failure.empty() ? 1.0 : 0.0);
  }
  for (const Group& group : home.groups()) add_group(home, group, metrics);
  return {200, metrics.text(), "text/plain; version=0.0.4; charset=utf-8"};
}

// It gives no cause, since a cause may show a row's key.
Page health_page(const Home& home, const ManagerSettings& settings, const Jobs& jobs) {
  std::string problems;
  if (jobs.since_last_round() > kLongestRound) problems += "MANAGER is stuck\n";
  for (const Jobs::Outcome& outcome : jobs.outcomes()) {
    if (!outcome.failure.empty()) problems += fmt::format("MANAGER cannot {}\n", outcome.duty.words);
  }
  for (const Group& group : home.groups()) {
    const GroupView view = view_of(home, group);
    if (view.status.state == RunState::kAbended) {
      problems += fmt::format("{} is ABENDED\n", to_string(group));
    } else if (view.status.is_alive() && view.status.progress.leaves_tables_out) {
      problems += fmt::format("{} leaves out the tables of an unfinished INSTANTIATE\n", to_string(group));
    } else if (view.unwanted_lag() > settings.lag_critical.value_or(kUsualCriticalLag)) {
      problems += fmt::format("{} {}lags by {}\n", to_string(group), view.status.is_alive() ? "" : "is STOPPED, and ",
                              format_duration(view.lag));
    }
    if (view.parked > 0) problems += fmt::format("{} has {} parked transaction(s)\n", to_string(group), view.parked);
  }
  return problems.empty() ? Page{200, "ok\n"} : Page{503, problems};
}

}  // namespace

Page serve_page(const Home& home, const ManagerSettings& settings, const Jobs& jobs, std::string_view path) {
  try {
    if (path == "/metrics") return metrics_page(home, jobs);
    if (path == "/healthz") return health_page(home, settings, jobs);
    return {404, "There are /metrics and /healthz.\n"};
  } catch (const std::exception& failure) {
    return {500, printable(failure.what()) + '\n'};
  }
}

}  // namespace redogate::admin
