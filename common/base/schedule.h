#pragma once

#include <optional>
#include <span>

#include "common/base/clock.h"

namespace redogate {

// A time of day in local time, every day or on one day of the week.
struct Schedule {
  int hour = 0;
  int minute = 0;
  std::optional<int> weekday{};  // 0 is Sunday.

  Timestamp next_after(Timestamp time) const;
};

// Tells when one of its times has come since it was last asked.
class Alarm {
 public:
  explicit Alarm(std::span<const Schedule> times, Timestamp now = wall_clock()) : times_{times} { set(now); }

  bool rings(Timestamp now);

 private:
  void set(Timestamp now);

  std::span<const Schedule> times_;
  Timestamp next_;
};

}  // namespace redogate
