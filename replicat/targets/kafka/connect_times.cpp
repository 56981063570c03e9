// Dates, times and intervals as Debezium has them with time.precision.mode=adaptive.
#include <fmt/core.h>

#include <charconv>

#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "replicat/targets/kafka/connect_types.h"

namespace redogate::replicat::kafka {
namespace {

constexpr std::int64_t kSecond = 1'000'000;
constexpr std::int64_t kDay = 86'400 * kSecond;
constexpr std::int64_t kAverageMonth = kDay * 36'525 / 1200;
constexpr std::int64_t kLargestPart = UINT32_MAX;  // The hours of an interval come nearest.

bool skip(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::int64_t take_number(std::string_view& text, std::string_view separator = "") {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || number > kLargestPart || number < -kLargestPart)
    throw Malformed{"Debezium's type cannot hold its value"};
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  skip(text, separator);
  return number;
}

std::int64_t plus_times(std::int64_t sum, std::int64_t count, std::int64_t unit) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(count, unit, &product) || __builtin_add_overflow(sum, product, &sum))
    throw Malformed{"its microseconds do not fit in 64 bits"};
  return sum;
}

// Also of a zone, which may stop after its hours.
std::int64_t take_time(std::string_view& text) {
  const int sign = skip(text, "-") ? -1 : 1;  // Of each part, since the least time has no opposite.
  skip(text, "+");
  std::int64_t time = 0;
  for (const std::int64_t unit : {3600 * kSecond, 60 * kSecond, kSecond}) {
    time = plus_times(time, take_number(text), sign * unit);
    if (!skip(text, ":")) break;
  }
  for (std::int64_t unit = skip(text, ".") ? kSecond / 10 : 0; unit > 0 && !text.empty() && is_digit(text.front());
       unit /= 10) {
    time = plus_times(time, text.front() - '0', sign * unit);
    text.remove_prefix(1);
  }
  return time;
}

std::int64_t take_year(std::string_view& text) {
  const std::int64_t year = take_number(text, "-");
  return text.ends_with(" BC") ? 1 - year : year;
}

// The calendar repeats every 400 years, and std::chrono knows fewer years than PostgreSQL.
std::int64_t take_days(std::string_view& text) {
  const std::int64_t year = take_year(text);
  const auto month = static_cast<unsigned>(take_number(text, "-"));
  const auto day = static_cast<unsigned>(take_number(text, " "));
  if (month < 1 || month > 12 || day < 1 || day > 31) throw Malformed{"it is no date"};
  const std::chrono::sys_days in_cycle =
      std::chrono::year{static_cast<int>(year % 400)} / std::chrono::month{month} / std::chrono::day{day};
  return in_cycle.time_since_epoch().count() + year / 400 * 146'097;
}

std::string date_json(std::string_view text) {
  if (text.ends_with("infinity")) text = text.starts_with('-') ? "-5877611-06-22" : "-5877611-06-21";  // As Debezium's.
  const std::int64_t days = take_days(text);
  if (days > INT32_MAX || days < INT32_MIN) throw Malformed{"its days do not fit in 32 bits"};
  return std::to_string(days);
}

std::string timestamp_json(std::string_view text, std::int64_t unit) {
  if (text.ends_with("infinity")) return text.starts_with('-') ? "-9223372036832400000" : "9223372036825200000";
  const std::int64_t days = take_days(text);
  return std::to_string(plus_times(take_time(text) / unit, days, kDay / unit));
}

std::string zoned_timestamp_json(std::string_view text, int precision) {
  if (text.ends_with("infinity")) return json_string(text);
  const std::int64_t year = take_year(text);
  std::string rest{text.substr(0, text.find('+'))};  // 06-20 15:13:16.945
  if (rest.find('.') == std::string::npos) rest += '.';
  rest.resize(precision == 0 ? 14 : 15 + static_cast<std::size_t>(precision), '0');
  rest[5] = 'T';
  return json_string(fmt::format("{}{:04}-{}Z", year < 0 ? "-" : year > 9999 ? "+" : "", std::abs(year), rest));
}

std::string zoned_time_json(std::string_view text) {
  const std::int64_t local = take_time(text);
  std::string json = "\"";
  append_time_text((local % kDay - take_time(text) % kDay + 2 * kDay) % kDay, json);
  return json + "Z\"";
}

std::string interval_json(std::string_view text, bool as_text) {
  std::int64_t months = 0;
  std::int64_t days = 0;
  for (; text.find(' ') != std::string_view::npos; text = trim(text.substr(std::min(text.find(' '), text.size())))) {
    skip(text, "+");
    const std::int64_t count = take_number(text, " ");
    std::int64_t& sum = text.starts_with('d') ? days : months;
    sum = plus_times(sum, count, text.starts_with('y') ? 12 : 1);
  }
  const std::int64_t time = text.empty() ? 0 : take_time(text);
  if (!as_text) return std::to_string(plus_times(plus_times(time, days, kDay), months, kAverageMonth));
  const std::int64_t rest = std::abs(time % (60 * kSecond));
  std::string seconds = fmt::format("{}{}.{:06}", time < 0 && rest > 0 ? "-" : "", rest / kSecond, rest % kSecond);
  seconds.erase(seconds.find_last_not_of('0') + 1);
  if (seconds.ends_with('.')) seconds.pop_back();
  return fmt::format("\"P{}Y{}M{}DT{}H{}M{}S\"", months / 12, months % 12, days, time / (3600 * kSecond),
                     time / (60 * kSecond) % 60, seconds);
}

}  // namespace

std::optional<ConnectType> temporal_type(std::string_view name, std::int32_t precision,
                                         const DebeziumOptions& options) {
  const auto of = [](std::string_view type, std::string_view meaning,
                     std::function<std::string(std::string_view)> encode) {
    return ConnectType{named_schema(type, fmt::format("io.debezium.time.{}", meaning)), std::move(encode)};
  };
  const int places = precision < 0 ? 6 : std::min(precision, 6);
  const bool is_coarse = places <= 3;
  const std::int64_t unit = is_coarse ? 1000 : 1;
  const bool as_text = options.intervals_are_text;
  if (name == "date") return of("int32", "Date", date_json);
  if (name == "time")
    return of(is_coarse ? "int32" : "int64", is_coarse ? "Time" : "MicroTime",
              [unit](std::string_view text) { return std::to_string(take_time(text) / unit); });
  if (name == "timestamp")
    return of("int64", is_coarse ? "Timestamp" : "MicroTimestamp",
              [unit](std::string_view text) { return timestamp_json(text, unit); });
  if (name == "timestamptz")
    return of("string", "ZonedTimestamp",
              [places](std::string_view text) { return zoned_timestamp_json(text, places); });
  if (name == "timetz") return of("string", "ZonedTime", zoned_time_json);
  if (name != "interval") return std::nullopt;
  return of(as_text ? "string" : "int64", as_text ? "Interval" : "MicroDuration",
            [as_text](std::string_view text) { return interval_json(text, as_text); });
}

}  // namespace redogate::replicat::kafka
