// Dates, times and intervals as PostgreSQL prints them by default. Days and microseconds count from 2000-01-01.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/clock.h"

namespace redogate {

struct CalendarDay {
  std::int64_t year;  // 0 is 1 BC.
  unsigned month;
  unsigned day;
};

CalendarDay calendar_day(std::int64_t days);

void append_date_text(std::int32_t days, std::string& out);
void append_time_text(std::int64_t microseconds, std::string& out);
void append_zone_text(std::int32_t seconds_west, std::string& out);
void append_timestamp_text(std::int64_t microseconds, std::string_view zone, std::string& out);
void append_interval_text(std::int32_t months, std::int32_t days, std::int64_t microseconds, std::string& out);

std::string utc_text(Timestamp time);  // 2025-03-01 08:00:00.25+00

}  // namespace redogate
