#include <fmt/core.h>

#include <vector>

#include "admin/advisor/advisor.h"
#include "common/base/text.h"

namespace redogate::admin {
namespace {

using enum Activity;

struct Stage {
  std::string_view name;
  std::string_view unit;
  Activity counted;  // Its work gives the rate.
  std::vector<Activity> busy;
  std::vector<std::pair<Activity, std::string_view>> waits;
  bool has_steps = true;  // Else its latency is that of one unit.
};

std::vector<Stage> stages_of(GroupKind kind) {
  if (kind == GroupKind::kExtract) {
    return {
        {"read",
         "bytes",
         kReadLog,
         {kReadLog},
         {{kWaitForLog, "new log"}, {kAskSource, "the source's answer"}, {kWaitOutProblem, "a problem to pass"}}},
        {"decode", "records", kDecode, {kDecode}, {}, false},
        {"trail", "bytes", kWriteTrail, {kWriteTrail}, {{kSyncTrail, "a sync"}, {kWaitForLink, "the link"}}},
    };
  }
  return {
      {"read",
       "changes",
       kPrepare,
       {kPrepare},
       {{kWaitForTrail, "the trail"}, {kWaitForAppliers, "the appliers"}, {kWaitOutProblem, "a problem to pass"}},
       false},
      {"apply",
       "changes",
       kApplySets,
       {kApplySets, kApplyRows, kApplyByScan},
       {{kWaitForRows, "rows of earlier groups"}, {kWaitForBrokers, "the brokers"}}},
      {"commit", "transactions", kCommit, {kCommit}, {{kWaitForCommitOrder, "commit order"}, {kSyncTarget, "a sync"}}},
  };
}

double seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

std::string short_number(double number) {
  return number >= 1e6   ? fmt::format("{:.1f} M", number / 1e6)
         : number >= 1e4 ? fmt::format("{:.0f} k", number / 1e3)
                         : fmt::format("{:.0f}", number);
}

std::string short_time(double time) {
  return time == 0     ? "-"
         : time < 1e-3 ? fmt::format("{:.1f} us", time * 1e6)
         : time < 1    ? fmt::format("{:.1f} ms", time * 1e3)
                       : fmt::format("{:.1f} s", time);
}

std::string table_line(std::string_view stage, std::string_view rate, std::string_view latency, std::string_view busy,
                       std::string_view waiting) {
  return "  " + std::string{trim(fmt::format("{:<7} {:<23} {:>9} {:>5}  {}", stage, rate, latency, busy, waiting))};
}

Answer describe_stage(const Stage& stage, const ActivitySample& spent) {
  const double interval = seconds(spent.clock);
  double busy = 0;
  std::uint64_t steps = 0;
  for (const Activity activity : stage.busy) {
    busy += seconds(spent[activity].time);
    steps += spent[activity].times_begun;
  }
  if (!stage.has_steps) steps = spent[stage.counted].work;
  const double rate = static_cast<double>(spent[stage.counted].work) / interval;
  const double latency = steps == 0 ? 0 : busy / static_cast<double>(steps);

  Answer answer;
  answer.set("stage", stage.name).set("rate", rate).set("unit", stage.unit).set("latency", latency);
  answer.set("busy", busy / interval).begin_list("waits");
  std::vector<std::string> waits;
  for (const auto& [activity, what] : stage.waits) {
    const double share = seconds(spent[activity].time) / interval;
    answer.add("waits", Answer{}.set("for", what).set("share", share));
    if (share >= 0.005) waits.push_back(fmt::format("{:.0f}% for {}", share * 100, what));
  }
  return answer.say(table_line(stage.name, fmt::format("{} {}/s", short_number(rate), stage.unit), short_time(latency),
                               fmt::format("{:.0f}%", busy / interval * 100), join(waits, ", ")));
}

}  // namespace

void describe_stages(GroupKind kind, const ActivitySample& spent, Answer& answer) {
  answer.say(table_line("Stage", "Rate", "Latency", "Busy", "Waiting"));
  for (const Stage& stage : stages_of(kind)) answer.add("stages", describe_stage(stage, spent));
}

}  // namespace redogate::admin
