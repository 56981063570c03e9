#include <fmt/core.h>

#include <algorithm>

#include "admin/commands/commands.h"
#include "admin/commands/selection.h"
#include "common/base/text.h"
#include "common/daemon/control_socket.h"
#include "common/daemon/group_lock.h"
#include "common/daemon/statistics.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

constexpr auto kPeriodNames = std::to_array<std::string_view>({"Total", "Daily", "Hourly", "Latest"});

struct StatsOptions {
  std::vector<Period> periods;
  std::optional<TablePattern> tables;
  bool totals_only = false;
  std::optional<std::pair<std::string_view, Duration>> rate;
  bool reset = false;
};

TablePattern take_tables(params::Scanner& in) {
  TablePattern pattern = in.target_table();
  if (pattern.schema.empty()) pattern.schema = NamePattern{"*"};
  return pattern;
}

StatsOptions take_stats_options(Call& call) {
  StatsOptions options;
  for (params::Scanner& in = call.in; !in.at_end();) {
    const auto period = std::ranges::find_if(kPeriodNames, [&](std::string_view name) { return in.accept(name); });
    if (period != kPeriodNames.end()) {
      options.periods.push_back(static_cast<Period>(period - kPeriodNames.begin()));
    } else if (in.accept("TABLE")) {
      options.tables = take_tables(in);
    } else if (in.accept("TOTALSONLY")) {
      options.totals_only = true;
      if (!in.at_end() && in.peek_keyword().empty()) options.tables = take_tables(in);
    } else if (in.accept("REPORTRATE")) {
      if (in.accept("HR")) options.rate = {"hour", 1h};
      if (in.accept("MIN")) options.rate = {"minute", 1min};
      if (in.accept("SEC")) options.rate = {"second", 1s};
      if (!options.rate) throw in.unexpected("HR, MIN or SEC");
    } else if (in.accept("RESET")) {
      options.reset = true;
    } else {
      throw unknown_option(call, {"TOTAL", "DAILY", "HOURLY", "LATEST", "TABLE", "TOTALSONLY", "REPORTRATE", "RESET"});
    }
  }
  if (options.periods.empty()) options.periods = {Period::kTotal, Period::kDaily, Period::kHourly, Period::kLatest};
  return options;
}

Statistics current_statistics(const Home& home, const Group& group, bool reset) {
  if (GroupLock::holder(home, group.name)) {
    try {
      send_request(home, group, reset ? "SAVESTATS RESET" : "SAVESTATS", reset ? Duration{1min} : Duration{2s});
    } catch (const Error&) {
      if (reset) throw;  // Otherwise what it saved last will do.
    }
  } else if (reset) {
    const GroupLock lock{home, group};
    Statistics statistics = Statistics::load(home, group.name);
    statistics.reset_latest(wall_clock());
    statistics.save(home, group.name);
  }
  return Statistics::load(home, group.name);
}

Answer describe_period(Period period, Timestamp since, const Counts& counts, const StatsOptions& options) {
  Answer block;
  block.say("").say(fmt::format("*** {} statistics since {} ***", kPeriodNames.at(static_cast<std::size_t>(period)),
                                format_local_time(since)));
  block.set("since", since);
  const double scale =
      options.rate ? std::chrono::duration<double>{options.rate->second} / std::max(wall_clock() - since, Duration{1s})
                   : 1;
  const auto line = [&](std::string_view name, std::uint64_t count, bool always) {
    std::string key{name};
    std::ranges::replace(key, ' ', '_');
    block.set(key, count);
    if (options.rate) block.set(fmt::format("{}_per_{}", key, options.rate->first), static_cast<double>(count) * scale);
    const std::string label =
        options.rate ? fmt::format("Total {}/{}:", name, options.rate->first) : fmt::format("Total {}", name);
    if (always || count > 0)
      block.say(fmt::format("        {:<36} {:>18.2f}", label, static_cast<double>(count) * scale));
  };
  using enum Counter;
  for (const Counter counter : {kInserts, kUpdates, kDeletes}) line(to_string(counter), counts[counter], true);
  line("upserts", 0, true);  // The log has an upsert as the insert or update that it turned out to be.
  line("truncates", counts[kTruncates], false);
  line("discards", counts[kDiscards], true);
  line("operations", counts.operations(), true);
  for (const Counter counter : {kInsertCollisions, kUpdateCollisions, kKeyUpdateCollisions, kDeleteCollisions, kIgnored,
                                kInsertConflicts, kUpdateConflicts, kMissingUpdateConflicts, kDeleteConflicts,
                                kMissingDeleteConflicts, kExceptions, kErrorsIgnored}) {
    line(to_string(counter), counts[counter], false);
  }
  return block;
}

void describe(const Group& group, const Statistics& statistics, const StatsOptions& options, Answer& answer) {
  const Statistics::Pair all{};
  std::map<Statistics::Pair, std::map<Period, Counts>> shown;
  for (const Period period : options.periods) {
    for (const auto& [pair, counts] : statistics.during(period)) {
      if (options.tables && !options.tables->matches(pair.source) && !options.tables->matches(pair.target)) continue;
      shown[options.totals_only ? all : pair][period] += counts;
    }
  }
  answer.say(fmt::format("Start of Statistics of {} at {}.", to_string(group), format_local_time(wall_clock())))
      .begin_list("tables");
  if (shown.empty()) answer.say("").say("No changes have been counted.");
  for (const auto& [pair, periods] : shown) {
    Answer table;
    table.say("").say(
        options.totals_only
            ? "Cumulative totals for specified table(s):"
            : fmt::format("{} from {} to {}:", group.kind == GroupKind::kExtract ? "Extracting" : "Replicating",
                          to_string(pair.source), to_string(pair.target)));
    table.set("source", options.totals_only ? Datum{nullptr} : Datum{to_string(pair.source)});
    table.set("target", options.totals_only ? Datum{nullptr} : Datum{to_string(pair.target)});
    for (const auto& [period, counts] : periods) {
      table.nest(to_lower(kPeriodNames.at(static_cast<std::size_t>(period))),
                 describe_period(period, statistics.since(period), counts, options));
    }
    answer.add("tables", table);
  }
  answer.say("").say("End of Statistics.");
}

}  // namespace

void stats_of(Call& call, const Selection& selection) {
  refuse_manager(selection);
  const StatsOptions options = take_stats_options(call);
  for_each_group(call, selection, [&](const Group& group, Answer& answer) {
    describe(group, current_statistics(call.home(), group, options.reset), options, answer);
  });
}

void stats_of_groups(Call& call) { stats_of(call, take_groups(call)); }

}  // namespace redogate::admin
