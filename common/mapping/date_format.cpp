#include "common/mapping/date_format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"

namespace redogate {
namespace {

struct Field {
  std::string_view name;  // As long as its digits.
  int DateParts::* part;
};

constexpr auto kFields = std::to_array<Field>({
    {"YYYY", &DateParts::year},
    {"YY", &DateParts::year},
    {"MM", &DateParts::month},
    {"DD", &DateParts::day},
    {"HH", &DateParts::hour},
    {"MI", &DateParts::minute},
    {"SS", &DateParts::second},
    {"FFFFFF", &DateParts::microsecond},
});

constexpr int kFirstYearOfLastCentury = 70;

// Takes a field or one other character.
const Field* take_field(std::string_view& format) {
  const auto* field = std::ranges::find_if(kFields, [&](const Field& known) { return format.starts_with(known.name); });
  format.remove_prefix(field == kFields.end() ? 1 : field->name.size());
  return field == kFields.end() ? nullptr : field;
}

// Returns how many it took.
std::size_t take_digits(std::string_view& text, std::size_t most, int& number) {
  std::size_t count = 0;
  for (number = 0; count < most && text.size() > count && is_digit(text[count]); ++count)
    number = number * 10 + text[count] - '0';
  text.remove_prefix(count);
  return count;
}

void take_fraction(std::string_view& text, int& microsecond) {
  for (std::size_t count = take_digits(text, 6, microsecond); count < 6; ++count) microsecond *= 10;
}

bool take_one_of(std::string_view& text, std::string_view characters) {
  if (text.empty() || characters.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

std::chrono::year_month_day day_of(const DateParts& parts) {
  return std::chrono::year{parts.year} / parts.month / parts.day;
}

}  // namespace

bool DateParts::is_valid() const {
  return std::abs(year) <= static_cast<int>(std::chrono::year::max()) && day_of(*this).ok() && hour < 24 &&
         minute < 60 && second < 60;
}

bool is_date_format(std::string_view format) {
  while (!format.empty()) {
    if (const char first = format.front(); take_field(format) == nullptr && is_letter(first) && first != 'T')
      return false;
  }
  return true;
}

// Any separator stands for any other, and a fraction that is zero may be left out, as the server does.
bool read_date(std::string_view format, std::string_view text, DateParts& parts) {
  while (!format.empty()) {
    if (format.substr(1).starts_with("FFFFFF") && !is_letter(format.front()) && !text.starts_with('.') &&
        !text.starts_with(format.front()))
      return true;
    const Field* field = take_field(format);
    if (field == nullptr) {
      if (text.empty() || is_digit(text.front())) return false;
      text.remove_prefix(1);
    } else if (field->part == &DateParts::microsecond) {
      take_fraction(text, parts.microsecond);
    } else if (take_digits(text, field->name.size(), parts.*field->part) != field->name.size()) {
      return false;
    } else if (field->name == "YY") {
      parts.year += parts.year < kFirstYearOfLastCentury ? 2000 : 1900;
    }
  }
  return true;
}

std::string write_date(std::string_view format, const DateParts& parts) {
  std::string text;
  while (!format.empty()) {
    const char first = format.front();
    const Field* field = take_field(format);
    if (field == nullptr) {
      text += first;
    } else {
      text += fmt::format("{:0{}}", field->name == "YY" ? parts.year % 100 : parts.*field->part, field->name.size());
    }
  }
  return text;
}

std::optional<Timestamp> parse_time(std::string_view text) {
  using namespace std::chrono;
  if (text == "infinity" || text == "-infinity") return text == "infinity" ? Timestamp::max() : Timestamp::min();
  DateParts parts;
  const auto next = [&](std::string_view separators, int& number) {
    return take_one_of(text, separators) && take_digits(text, 2, number) == 2;
  };
  if (take_digits(text, 7, parts.year) < 4 || !next("-", parts.month) || !next("-", parts.day)) return std::nullopt;
  if (text.ends_with(" BC")) {
    parts.year = 1 - parts.year;
    text.remove_suffix(3);
  }
  if (next(" T:", parts.hour) && next(":", parts.minute) && next(":", parts.second) && take_one_of(text, "."))
    take_fraction(text, parts.microsecond);
  const int direction = text.starts_with('-') ? 1 : -1;
  int zone_hours = 0;
  int zone_minutes = 0;
  if (!take_one_of(text, "Z") && next("+-", zone_hours)) next(":", zone_minutes);
  if (!text.empty() || !parts.is_valid()) return std::nullopt;
  return sys_days{day_of(parts)} + hours{parts.hour + direction * zone_hours} +
         minutes{parts.minute + direction * zone_minutes} + seconds{parts.second} + microseconds{parts.microsecond};
}

}  // namespace redogate
