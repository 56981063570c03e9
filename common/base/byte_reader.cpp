#include "common/base/byte_reader.h"

#include <fmt/core.h>

namespace redogate {

std::size_t ByteReader::read_count(const char* field) {
  const std::uint64_t count = read_varint(field);
  if (count > rest_.size()) throw_short(count, field);
  return count;
}

void ByteReader::expect_end(const char* what) const {
  if (!done()) throw Malformed{fmt::format("{} is followed by {} stray bytes", what, rest_.size())};
}

void ByteReader::throw_short(std::size_t size, const char* field) const {
  throw Malformed{fmt::format("{} needs {} bytes, {} remain", field, size, rest_.size())};
}

std::uint64_t ByteReader::finish_varint(std::uint8_t first, const char* field) {
  std::uint64_t value = first & 0x7FU;
  for (int shift = 7; shift < 64; shift += 7) {
    const auto byte = read<std::uint8_t>(field);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  throw Malformed{fmt::format("{} is a number of more than 64 bits", field)};
}

}  // namespace redogate
