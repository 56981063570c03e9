// A time in one of our files: microseconds since 1970.
#pragma once

#include "common/base/byte_reader.h"
#include "common/base/clock.h"

namespace redogate {

inline void put_time(ByteBuffer& out, Timestamp time) { out.put(time.time_since_epoch().count()); }
inline Timestamp read_time(ByteReader& reader, const char* what) {
  return Timestamp{Duration{reader.read<std::int64_t>(what)}};
}

}  // namespace redogate
