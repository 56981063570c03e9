#include "common/base/clock.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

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
    if (end == nullptr || *end != '\0') continue;
    const int day = parts.tm_mday;
    parts.tm_isdst = -1;
    const std::time_t seconds = std::mktime(&parts);
    if (parts.tm_mday == day) return Timestamp{std::chrono::seconds{seconds}};  // Or it was the 30th of February.
  }
  return std::nullopt;
}

std::string format_duration(Duration duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::max(duration, Duration{})).count();
  return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace redogate
