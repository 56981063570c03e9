// A time in one of our files: microseconds since 1970.
#pragma once

#include "common/base/byte_reader.h"
#include "common/base/clock.h"

namespace redogate {

// Bounded, so that sums and differences cannot overflow.
inline Duration read_duration(ByteReader& reader, const char* what) {
  constexpr Duration kLongest = std::chrono::years{20'000};
  const Duration duration{reader.read<std::int64_t>(what)};
  if (duration > kLongest || duration < -kLongest) throw Malformed{std::string{what} + " is out of range"};
  return duration;
}

inline void put_time(ByteBuffer& out, Timestamp time) { out.put(time.time_since_epoch().count()); }
inline Timestamp read_time(ByteReader& reader, const char* what) { return Timestamp{read_duration(reader, what)}; }

}  // namespace redogate
