#include "common/change/datetime_text.h"

#include <fmt/core.h>

#include <cstdlib>
#include <iterator>
#include <limits>
#include "common/change/zero_dates.h"

namespace redogate {
namespace {

constexpr std::int64_t kMicrosecondsPerDay = 86'400'000'000;

struct Division {
  std::int64_t quotient;
  std::int64_t remainder;  // Never negative.
};

Division divide_down(std::int64_t value, std::int64_t by) {
  const std::int64_t remainder = value % by;
  return remainder < 0 ? Division{value / by - 1, remainder + by} : Division{value / by, remainder};
}

template <typename T>
bool is_infinite(T value) {
  return value == std::numeric_limits<T>::min() || value == std::numeric_limits<T>::max();
}

template <typename T>
bool append_if_infinite(T value, std::string& out) {
  if (!is_infinite(value)) return false;
  out += value < 0 ? "-infinity" : "infinity";
  return true;
}

// Returns the era that ends the value's text.
std::string_view append_calendar_day(std::int64_t days, std::string& out) {
  const std::optional<CalendarDay> zero = zero_date_of(days);
  const auto [year, month, day] = zero ? *zero : calendar_day(days);
  const bool is_bc = year <= 0 && !zero;
  fmt::format_to(std::back_inserter(out), "{:04}-{:02}-{:02}", is_bc ? 1 - year : year, month, day);
  return is_bc ? " BC" : "";
}

void append_clock(std::uint64_t microseconds, std::string& out) {
  const std::uint64_t seconds = microseconds / 1'000'000;
  fmt::format_to(std::back_inserter(out), "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  if (microseconds % 1'000'000 == 0) return;
  fmt::format_to(std::back_inserter(out), ".{:06}", microseconds % 1'000'000);
  while (out.back() == '0') out.pop_back();
}

}  // namespace

// The calendar repeats every 400 years, which brings any day into the few years that <chrono> can name.
CalendarDay calendar_day(std::int64_t days) {
  constexpr std::int64_t kDaysPerCycle = 146'097;
  const auto [cycles, day_of_cycle] = divide_down(days, kDaysPerCycle);
  const std::chrono::year_month_day date{std::chrono::floor<std::chrono::days>(kPostgresEpoch) +
                                         std::chrono::days{day_of_cycle}};
  return {static_cast<int>(date.year()) + cycles * 400, static_cast<unsigned>(date.month()),
          static_cast<unsigned>(date.day())};
}

void append_date_text(std::int32_t days, std::string& out) {
  if (append_if_infinite(days, out)) return;
  const std::string_view era = append_calendar_day(days, out);
  out += era;
}

void append_time_text(std::int64_t microseconds, std::string& out) {
  append_clock(static_cast<std::uint64_t>(microseconds), out);
}

void append_zone_text(std::int32_t seconds_west, std::string& out) {
  const std::int64_t seconds = std::abs(std::int64_t{seconds_west});
  fmt::format_to(std::back_inserter(out), "{}{:02}", seconds_west <= 0 ? '+' : '-', seconds / 3600);
  if (seconds % 3600 != 0) fmt::format_to(std::back_inserter(out), ":{:02}", seconds / 60 % 60);
  if (seconds % 60 != 0) fmt::format_to(std::back_inserter(out), ":{:02}", seconds % 60);
}

void append_timestamp_text(std::int64_t microseconds, std::string_view zone, std::string& out) {
  if (append_if_infinite(microseconds, out)) return;
  const auto [days, time_of_day] = divide_down(microseconds, kMicrosecondsPerDay);
  const std::string_view era = append_calendar_day(days, out);
  append_time_text(time_of_day, out += ' ');
  out.append(zone).append(era);
}

void append_interval_text(std::int32_t months, std::int32_t days, std::int64_t microseconds, std::string& out) {
  // An infinite interval has all three parts at the same end of their range.
  if (months == days && (days < 0) == (microseconds < 0) && is_infinite(microseconds) && append_if_infinite(days, out))
    return;
  const std::size_t start = out.size();
  bool after_negative = false;  // A positive part then shows its sign.
  const auto begin_part = [&](bool negative) {
    if (out.size() > start) out += ' ';
    if (negative || after_negative) out += negative ? '-' : '+';
    after_negative = negative;
  };
  const auto append_part = [&](std::int64_t count, std::string_view unit) {
    if (count == 0) return;
    begin_part(count < 0);
    fmt::format_to(std::back_inserter(out), "{} {}{}", std::abs(count), unit, count == 1 ? "" : "s");
  };
  append_part(months / 12, "year");
  append_part(months % 12, "mon");
  append_part(days, "day");
  if (microseconds == 0 && out.size() > start) return;
  begin_part(microseconds < 0);
  const auto bits = static_cast<std::uint64_t>(microseconds);
  append_clock(microseconds < 0 ? 0 - bits : bits, out);
}

std::string utc_text(Timestamp time) {
  std::string text;
  append_timestamp_text((time - kPostgresEpoch).count(), "+00", text);
  return text;
}

}  // namespace redogate
