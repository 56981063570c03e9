#include "common/base/schedule.h"

#include <algorithm>
#include <ctime>

namespace redogate {

Timestamp Schedule::next_after(Timestamp time) const {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  for (int days = 0;; ++days) {
    std::tm parts{};
    localtime_r(&seconds, &parts);
    parts.tm_mday += days;
    parts.tm_hour = hour;
    parts.tm_min = minute;
    parts.tm_sec = 0;
    parts.tm_isdst = -1;
    const Timestamp candidate{std::chrono::seconds{std::mktime(&parts)}};
    if (candidate > time && weekday.value_or(parts.tm_wday) == parts.tm_wday) return candidate;
  }
}

bool Alarm::rings(Timestamp now) {
  if (now < next_) return false;
  set(now);
  return true;
}

void Alarm::set(Timestamp now) {
  next_ = Timestamp::max();
  for (const Schedule& time : times_) next_ = std::min(next_, time.next_after(now));
}

}  // namespace redogate
