#include "common/base/byte_reader.h"

#include <fmt/core.h>

namespace redogate {

std::size_t ByteReader::read_count(const char* field) {
  const std::uint64_t count = read_varint(field);
  if (count > rest_.size()) throw_short(count, rest_.size(), field);
  return count;
}

void ByteReader::throw_left_over(std::size_t left, const char* what) {
  throw Malformed{fmt::format("{} is followed by {} stray bytes", what, left)};
}

void ByteReader::throw_short(std::size_t size, std::size_t left, const char* field) {
  throw Malformed{fmt::format("{} needs {} bytes, {} remain", field, size, left)};
}

std::pair<std::uint64_t, std::size_t> ByteReader::long_varint(Bytes bytes, const char* field) {
  constexpr std::size_t kMostBytes = 10;
  ByteReader reader{bytes};
  std::uint64_t value = 0;
  for (std::size_t index = 0; index < kMostBytes; ++index) {
    const auto byte = reader.read<std::uint8_t>(field);
    value |= std::uint64_t{byte & 0x7FU} << 7 * index;
    if (byte < 0x80) return {value, index + 1};
  }
  throw Malformed{fmt::format("{} is a number of more than 64 bits", field)};
}

}  // namespace redogate
