// The values that a trail carries in binary, as numbers. All throw Malformed for bytes of the wrong size. A decimal is
// in numeric.h. Days and microseconds count from 2000-01-01, and the least and the greatest of their type are infinite.
#pragma once

#include <cstdint>

#include "common/base/bytes.h"
#include "common/change/table_definition.h"

namespace redogate {

struct ZonedTime {
  std::int64_t microseconds;  // Of the local day.
  std::int32_t seconds_west;
};

struct Interval {
  std::int32_t months;
  std::int32_t days;
  std::int64_t microseconds;

  bool is_finite() const;
};

bool boolean_value(Bytes wire);
std::int64_t integer_value(ValueType type, Bytes wire);  // Of kInt2, kInt4, kInt8 or kOid.
float float4_value(Bytes wire);
double float8_value(Bytes wire);
std::int32_t date_value(Bytes wire);
std::int64_t microseconds_value(Bytes wire);  // Of kTime, kTimestamp or kTimestampTz.
ZonedTime zoned_time_value(Bytes wire);
Interval interval_value(Bytes wire);

}  // namespace redogate
