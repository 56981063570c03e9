#include "common/base/clock.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include "common/base/text.h"

namespace redogate {

std::string format_local_time(Timestamp time) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  localtime_r(&seconds, &parts);
  std::array<char, 40> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &parts)};
}

std::optional<Timestamp> parse_local_time(const std::string& text) {
  for (const char* format : {"%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d"}) {
    std::tm parts{};
    const char* end = strptime(text.c_str(), format, &parts);
    if (end == nullptr) continue;
    Duration fraction{};
    if (*end == '.' && std::string_view{format}.ends_with("%S")) {
      for (Duration place = std::chrono::milliseconds{100}; is_digit(*++end); place /= 10)
        fraction += place * (*end - '0');
    }
    const bool has_zone = *end != '\0' && std::string_view{format}.find("%H") != std::string_view::npos;
    if (has_zone) end = strptime(end, "%z", &parts);
    if (end == nullptr || *end != '\0') continue;
    const int day = parts.tm_mday;
    const long east = parts.tm_gmtoff;
    parts.tm_isdst = -1;
    const std::time_t seconds = has_zone ? ::timegm(&parts) - east : std::mktime(&parts);
    if (parts.tm_mday == day)
      return Timestamp{std::chrono::seconds{seconds}} + fraction;  // Or it was the 30th of February.
  }
  return std::nullopt;
}

std::string format_duration(Duration duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::max(duration, Duration{})).count();
  return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace redogate
