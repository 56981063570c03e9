#include "common/mapping/sort_keys.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include "common/base/text.h"
#include "common/change/position.h"
#include "common/change/value_text.h"

namespace redogate {
namespace {

constexpr std::int64_t kSecond = 1'000'000;
constexpr std::int64_t kMinute = 60 * kSecond;
constexpr std::int64_t kHour = 60 * kMinute;
constexpr std::int64_t kDay = 24 * kHour;

std::string sortable(std::int64_t number) {
  return fmt::format("{:016x}", static_cast<std::uint64_t>(number) ^ std::uint64_t{1} << 63);
}

bool is_lower_hex(char c) { return is_digit(c) || (c >= 'a' && c <= 'f'); }

// Over a text in lower case.
class ValueScanner {
 public:
  explicit ValueScanner(std::string_view text) : text_{to_lower(trim(text))} {}

  bool done() const { return place_ == text_.size(); }
  std::string_view rest() const { return std::string_view{text_}.substr(place_); }
  bool take(std::string_view word) {
    if (!rest().starts_with(word)) return false;
    place_ += word.size();
    return true;
  }
  std::string_view take_while(bool (*is_wanted)(char)) {
    const std::size_t start = place_;
    while (!done() && is_wanted(text_[place_])) ++place_;
    return std::string_view{text_}.substr(start, place_ - start);
  }
  std::optional<std::int64_t> number(std::int64_t most) {
    const std::string_view digits = take_while(is_digit);
    std::int64_t value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc{} || value > most)
      return std::nullopt;
    return value;
  }
  std::optional<std::int64_t> millionths() {  // Of a fraction, if one follows.
    std::string digits{take(".") ? take_while(is_digit) : ""};
    if (digits.size() > 6) return std::nullopt;
    digits.resize(6, '0');
    return std::stoll(digits);
  }
  // In microseconds, after the hours and their colon.
  std::optional<std::int64_t> minutes_and_seconds() {
    const auto minutes = number(59);
    if (!minutes) return std::nullopt;
    if (!take(":")) return *minutes * kMinute;
    const auto seconds = number(59);
    const auto fraction = millionths();
    if (!seconds || !fraction) return std::nullopt;
    return *minutes * kMinute + *seconds * kSecond + *fraction;
  }
  std::optional<std::int64_t> time_of_day() {
    const auto hours = number(24);
    const auto within = hours && take(":") ? minutes_and_seconds() : std::nullopt;
    if (!hours || !within) return std::nullopt;
    take_while(is_blank);
    const bool is_afternoon = take("pm");
    const bool has_half = is_afternoon || take("am");
    take_while(is_blank);
    const std::int64_t time = (has_half ? *hours % 12 + (is_afternoon ? 12 : 0) : *hours) * kHour + *within;
    if ((has_half && *hours > 12) || time > kDay) return std::nullopt;
    return time;
  }

 private:
  std::string text_;
  std::size_t place_ = 0;
};

// The server compares intervals as if each month had 30 days and each day 24 hours.
struct IntervalUnit {
  std::string_view names;  // Each between blanks.
  std::int64_t days;
  std::int64_t microseconds;
};

constexpr auto kIntervalUnits = std::to_array<IntervalUnit>({
    {" y yr yrs year years ", 360, 0},
    {" mon mons month months ", 30, 0},
    {" w week weeks ", 7, 0},
    {" d day days ", 1, 0},
    {" h hr hrs hour hours ", 0, kHour},
    {" m min mins minute minutes ", 0, kMinute},
    {" s sec secs second seconds ", 0, kSecond},
    {" ms msec msecs millisecond milliseconds ", 0, 1000},
    {" us usec usecs microsecond microseconds ", 0, 1},
});

struct IntervalLength {
  std::int64_t days = 0;
  std::int64_t microseconds = 0;  // Within a day, and never negative.

  void add(std::int64_t more_days, std::int64_t more_microseconds) {
    microseconds += more_microseconds;
    const std::int64_t carried = microseconds / kDay - (microseconds % kDay < 0 ? 1 : 0);
    days += more_days + carried;
    microseconds -= carried * kDay;
  }
};

bool take_interval_part(ValueScanner& in, IntervalLength& length) {
  const std::int64_t sign = in.take("-") ? -1 : 1;
  if (sign > 0) in.take("+");
  const auto count = in.number(UINT32_MAX);
  if (!count) return false;
  if (in.take(":")) {
    const auto within = in.minutes_and_seconds();
    if (within) length.add(sign * (*count / 24), sign * (*count % 24 * kHour + *within));
    return within.has_value();
  }
  const auto fraction = in.millionths();
  in.take_while(is_blank);
  const std::string name = fmt::format(" {} ", in.take_while(is_letter));
  const auto* unit = std::ranges::find_if(
      kIntervalUnits, [&](const IntervalUnit& some) { return some.names.find(name) != std::string_view::npos; });
  // The server rounds a fraction of the longest and the shortest units.
  if (!fraction || unit == kIntervalUnits.end() ||
      (*fraction != 0 && (unit->days > 7 || (unit->days == 0 && unit->microseconds < kSecond))))
    return false;
  const std::int64_t in_a_day = unit->days > 0 ? 1 : kDay / unit->microseconds;
  const std::int64_t of_fraction = *fraction * ((unit->days * kDay + unit->microseconds) / kSecond);
  length.add(sign * (*count / in_a_day) * std::max<std::int64_t>(unit->days, 1),
             sign * (*count % in_a_day * unit->microseconds + of_fraction));
  return true;
}

}  // namespace

SortKey sort_key_of_time(std::string_view text) {
  ValueScanner in{text};
  const auto time = in.time_of_day();
  return time && in.done() ? SortKey{sortable(*time)} : std::nullopt;
}

// Two times at the same instant differ if their zones do.
SortKey sort_key_of_zoned_time(std::string_view text) {
  ValueScanner in{text};
  const auto time = in.time_of_day();
  std::int64_t west = 0;
  if (const bool is_west = in.take("-"); is_west || in.take("+")) {
    const auto hours = in.number(167);
    const auto within = in.take(":") ? in.minutes_and_seconds() : 0;
    if (!hours || !within) return std::nullopt;
    west = (*hours * kHour + *within) * (is_west ? 1 : -1);
  } else if (!in.take("utc")) {
    in.take("z");
  }
  return time && in.done() ? SortKey{sortable(*time + west) + sortable(west)} : std::nullopt;
}

SortKey sort_key_of_interval(std::string_view text) {
  constexpr int kMostParts = 10;
  ValueScanner in{text};
  if (in.rest() == "infinity" || in.rest() == "-infinity") return sortable(in.take("-") ? INT64_MIN : INT64_MAX);
  IntervalLength length;
  if (in.rest() == "0") in.take("0");
  for (int parts = 0; !in.done() && parts < kMostParts; ++parts) {
    if (!take_interval_part(in, length)) return std::nullopt;
    in.take_while(is_blank);
  }
  return in.done() && !trim(text).empty() ? SortKey{sortable(length.days) + sortable(length.microseconds)}
                                          : std::nullopt;
}

// The family decides, then the bits of the network, with a shorter one first, and last the whole address.
SortKey sort_key_of_address(std::string_view text) {
  ValueScanner in{text};
  const std::string address{in.take_while([](char c) { return c != '/' && c != '\0'; })};
  const bool is_v6 = address.find(':') != std::string::npos;
  const std::int64_t width = is_v6 ? 128 : 32;
  const auto mask = in.take("/") ? in.number(width) : width;
  std::array<unsigned char, 16> bytes{};
  if (!mask || !in.done() || ::inet_pton(is_v6 ? AF_INET6 : AF_INET, address.c_str(), bytes.data()) != 1)
    return std::nullopt;
  std::string bits;
  for (const unsigned char byte : bytes) bits += fmt::format("{:08b}", byte);
  return fmt::format("{}{} {}", is_v6 ? 6 : 4, bits.substr(0, static_cast<std::size_t>(*mask)), bits);
}

SortKey sort_key_of_money(std::string_view text) {
  ValueScanner in{text};
  const bool is_negative = in.take("-");
  in.take("$");
  std::string digits{in.take_while(is_digit)};
  if (digits.empty()) return std::nullopt;
  while (in.take(",")) {
    const std::string_view thousands = in.take_while(is_digit);
    if (thousands.size() != 3) return std::nullopt;
    digits += thousands;
  }
  const auto fraction = in.millionths();
  if (!fraction || *fraction % 10'000 != 0 || !in.done()) return std::nullopt;
  const std::string all = fmt::format("{}{}{:02}", is_negative ? "-" : "", digits, *fraction / 10'000);
  std::int64_t cents = 0;
  if (std::from_chars(all.data(), all.data() + all.size(), cents).ec != std::errc{}) return std::nullopt;
  return sortable(cents);
}

SortKey sort_key_of_bytes(std::string_view text) {
  if (text.find('\\') == std::string_view::npos) return value_text(ValueType::kBytea, text);
  if (!text.starts_with("\\x") || text.size() % 2 != 0) return std::nullopt;
  std::string key = to_lower(text);
  return std::ranges::all_of(std::string_view{key}.substr(2), is_lower_hex) ? SortKey{std::move(key)} : std::nullopt;
}

SortKey sort_key_of_bits(std::string_view text) {
  return text.find_first_not_of("01") == std::string_view::npos ? SortKey{text} : std::nullopt;
}

SortKey sort_key_of_lsn(std::string_view text) {
  const auto lsn = parse_lsn(text);
  return lsn ? SortKey{fmt::format("{:016x}", to_number(*lsn))} : std::nullopt;
}

SortKey sort_key_of_unsigned(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? SortKey{fmt::format("{:016x}", value)}
                                                                  : std::nullopt;
}

SortKey sort_key_of_hex(std::string_view text, std::size_t digits) {
  std::string key = to_lower(text);
  std::erase_if(key, [](char c) { return std::string_view{"-:.{}"}.find(c) != std::string_view::npos; });
  return key.size() == digits && std::ranges::all_of(key, is_lower_hex) ? SortKey{std::move(key)} : std::nullopt;
}

}  // namespace redogate
