// MySQL has dates that no calendar has, such as 0000-00-00 and 2024-02-30. They are carried as numbers far below those
// of real dates, which PostgreSQL refuses.
#pragma once

#include <cstdint>
#include <optional>

#include "common/change/datetime_text.h"

namespace redogate {

inline constexpr std::int64_t kMicrosecondsOfDay = 86'400'000'000;
inline constexpr std::int32_t kFirstZeroDate = -100'000'000;  // Its microseconds still fit in 64 bits.
inline constexpr std::int32_t kZeroDates = 10'000 * 16 * 32;

constexpr std::int32_t days_of_zero_date(CalendarDay date) {
  return kFirstZeroDate + static_cast<std::int32_t>((date.year * 16 + date.month) * 32 + date.day);
}

constexpr std::optional<CalendarDay> zero_date_of(std::int64_t days) {
  if (days < kFirstZeroDate || days >= kFirstZeroDate + kZeroDates) return std::nullopt;
  const auto packed = static_cast<unsigned>(days - kFirstZeroDate);
  return CalendarDay{packed / 32 / 16, packed / 32 % 16, packed % 32};
}

}  // namespace redogate
