#include "common/change/typed_value.h"

#include <bit>

#include "common/base/byte_reader.h"

namespace redogate {
namespace {

template <std::integral T>
T exact_integer(Bytes wire) {
  ByteReader reader{wire};
  const T value = reader.read_big_endian<T>("a number");
  reader.expect_end("a number");
  return value;
}

}  // namespace

bool Interval::is_finite() const {
  const bool is_least = months == INT32_MIN && days == INT32_MIN && microseconds == INT64_MIN;
  const bool is_greatest = months == INT32_MAX && days == INT32_MAX && microseconds == INT64_MAX;
  return !is_least && !is_greatest;
}

bool boolean_value(Bytes wire) { return exact_integer<std::uint8_t>(wire) != 0; }

std::int64_t integer_value(ValueType type, Bytes wire) {
  if (type == ValueType::kInt2) return exact_integer<std::int16_t>(wire);
  if (type == ValueType::kInt4) return exact_integer<std::int32_t>(wire);
  if (type == ValueType::kOid) return exact_integer<std::uint32_t>(wire);
  return exact_integer<std::int64_t>(wire);
}

float float4_value(Bytes wire) { return std::bit_cast<float>(exact_integer<std::uint32_t>(wire)); }
double float8_value(Bytes wire) { return std::bit_cast<double>(exact_integer<std::uint64_t>(wire)); }
std::int32_t date_value(Bytes wire) { return exact_integer<std::int32_t>(wire); }
std::int64_t microseconds_value(Bytes wire) { return exact_integer<std::int64_t>(wire); }

ZonedTime zoned_time_value(Bytes wire) {
  ByteReader reader{wire};
  const auto microseconds = reader.read_big_endian<std::int64_t>("a time");
  return {microseconds, exact_integer<std::int32_t>(reader.rest())};
}

Interval interval_value(Bytes wire) {
  ByteReader reader{wire};
  const auto microseconds = reader.read_big_endian<std::int64_t>("an interval");
  const auto days = reader.read_big_endian<std::int32_t>("an interval");
  return {exact_integer<std::int32_t>(reader.rest()), days, microseconds};
}

}  // namespace redogate
