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

std::string format_duration(Duration duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::max(duration, Duration{})).count();
  return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace redogate
