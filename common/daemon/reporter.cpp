#include "common/daemon/reporter.h"

#include <fmt/core.h>

#include "common/daemon/log.h"

namespace redogate {
namespace {

double per_second(std::uint64_t count, Duration time) {
  return static_cast<double>(count) / std::max(std::chrono::duration<double>{time}.count(), 1e-3);
}

}  // namespace

void for_display(const std::function<void()>& write) {
  try {
    write();
  } catch (const Error& error) {
    if (error.code() != Code::kDiskFull) log_warning(error.code(), error.what());
  }
}

Reporter::Reporter(const Home& home, const Settings& settings)
    : home_{home},
      settings_{settings},
      statistics_{Statistics::load(home, settings.group)},
      saved_sum_{statistics_.sum()},
      unreported_from_{statistics_.during(Period::kTotal)},
      unreported_since_{wall_clock()},
      statistics_alarm_{settings.reports.statistics},
      rollover_alarm_{settings.reports.rollovers},
      started_{unreported_since_},
      records_before_start_{saved_sum_.operations()},
      last_count_time_{started_} {}

void Reporter::tend(Timestamp now) {
  statistics_.advance(now);
  if (statistics_.sum() != saved_sum_) save();
  const ReportSettings& reports = settings_.reports;
  const std::uint64_t records = saved_sum_.operations() - records_before_start_;
  const std::uint64_t step = reports.count_every_records.value_or(UINT64_MAX);
  if (records / step > last_count_ / step || (reports.count_every && now - last_count_time_ >= *reports.count_every)) {
    report_count(now, records);
  }
  if (statistics_alarm_.rings(now)) report_statistics();
  if (rollover_alarm_.rings(now)) for_display([&] { open_report(home_, {settings_.kind, settings_.group}); });
}

void Reporter::report_count(Timestamp now, std::uint64_t records) {
  std::string text = fmt::format("{} records processed", records);
  if (settings_.reports.count_rate) {
    text += fmt::format(" (rate {:.0f}, delta {:.0f} a second)", per_second(records, now - started_),
                        per_second(records - last_count_, now - last_count_time_));
  }
  log_info(Code::kStatistics, text);
  last_count_ = records;
  last_count_time_ = now;
}

void Reporter::save() {
  saved_sum_ = statistics_.sum();
  for_display([&] { statistics_.save(home_, settings_.group); });
}

void Reporter::report_statistics() {
  const auto totals = statistics_.during(Period::kTotal);
  Counts sum;
  for (const auto& [pair, total] : totals) {
    const Counts counts = total - unreported_from_[pair];
    sum += counts;
    if (counts == Counts{} && !settings_.reports.detail) continue;
    write_to_report_in_clear(
        fmt::format("From {} to {}: {}", to_string(pair.source), to_string(pair.target), summarize(counts)));
  }
  log_info(Code::kStatistics, fmt::format("since {}: {}", format_local_time(unreported_since_), summarize(sum)));
  if (!settings_.reports.reset_statistics) return;
  unreported_from_ = totals;
  unreported_since_ = wall_clock();
}

}  // namespace redogate
