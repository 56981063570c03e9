#include "extract/sources/postgres_wal/datum/extension_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/change/float_text.h"

namespace redogate::extract {
namespace {

void append_hstore_string(Bytes text, std::string& out) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

std::vector<double> read_corner(std::uint32_t dimensions, ByteReader& stored) {
  std::vector<double> corner;
  for (; dimensions > 0; --dimensions)
    corner.push_back(std::bit_cast<double>(stored.read<std::uint64_t>("a cube's corner")));
  return corner;
}

void append_corner(const std::vector<double>& corner, std::string& out) {
  std::string_view separator;
  out += '(';
  for (const double coordinate : corner) {
    out += separator;
    separator = ", ";
    append_float_text(coordinate, out);
  }
  out += ')';
}

float read_float(ByteReader& stored) { return std::bit_cast<float>(stored.read<std::uint32_t>("a vector's element")); }

// A sign, five bits of exponent and ten of fraction. Every such number is exactly a float.
float read_half(ByteReader& stored) {
  const auto bits = stored.read<std::uint16_t>("a vector's element");
  const int exponent = bits >> 10 & 0x1F;
  if (exponent == 0x1F) throw Malformed{"a halfvec has an element that is not finite"};
  const int digits = (bits & 0x3FF) | (exponent > 0 ? 0x400 : 0);
  const float size = std::ldexp(static_cast<float>(digits), std::max(exponent, 1) - 25);
  return (bits & 0x8000) != 0 ? -size : size;
}

void append_dense(float (*read_element)(ByteReader&), ByteReader& stored, std::string& out) {
  const auto count = stored.read<std::uint16_t>("a vector's size");
  stored.skip(2, "a vector's padding");
  out += '[';
  for (std::uint16_t index = 0; index < count; ++index) {
    if (index > 0) out += ',';
    append_float_text(read_element(stored), out);
  }
  out += ']';
  stored.expect_end("a vector");
}

}  // namespace

// HStore. Keys and values alternate, and the HEntry of each has the offset of its end.
void append_hstore(ByteReader& stored, std::string& out) {
  constexpr std::uint32_t kCurrentLayout = 0x8000'0000;  // HS_FLAG_NEWVERSION
  constexpr std::uint32_t kNull = 0x4000'0000;           // HENTRY_ISNULL
  const auto header = stored.read<std::uint32_t>("an hstore's size");
  const std::size_t count = std::size_t{header & 0x0FFF'FFFF} * 2;
  if (count > 0 && (header & kCurrentLayout) == 0) throw Malformed{"an hstore has the layout of PostgreSQL 8.4"};
  ByteReader entries{stored.take(count * 4, "an hstore's entries")};
  std::size_t end = 0;
  for (std::size_t index = 0; index < count; ++index) {
    const auto entry = entries.read<std::uint32_t>("an hstore's entry");
    const std::size_t start = std::exchange(end, entry & (kNull - 1));
    if (end < start) throw Malformed{"an hstore's entries are out of order"};
    const Bytes text = stored.take(end - start, "an hstore's string");
    if (index > 0) out += index % 2 == 0 ? ", " : "=>";
    if ((entry & kNull) != 0) {
      out += "NULL";
    } else {
      append_hstore_string(text, out);
    }
  }
}

void append_cube(ByteReader& stored, std::string& out) {
  constexpr std::uint32_t kOneCorner = 0x8000'0000;  // POINT_BIT of NDBOX.header
  const auto header = stored.read<std::uint32_t>("a cube's size");
  const std::vector<double> first = read_corner(header & ~kOneCorner, stored);
  append_corner(first, out);
  if ((header & kOneCorner) != 0) return;
  const std::vector<double> second = read_corner(header, stored);
  if (second == first) return;
  out += ',';
  append_corner(second, out);
}

void append_vector(ByteReader& stored, std::string& out) { append_dense(read_float, stored, out); }
void append_halfvec(ByteReader& stored, std::string& out) { append_dense(read_half, stored, out); }

void append_sparsevec(ByteReader& stored, std::string& out) {
  const auto dimensions = stored.read<std::uint32_t>("a sparsevec's dimensions");
  const std::size_t count = stored.read<std::uint32_t>("a sparsevec's size");
  stored.skip(4, "a sparsevec's padding");
  ByteReader indexes{stored.take(count * 4, "a sparsevec's indexes")};
  out += '{';
  while (!indexes.done()) {
    out += fmt::format("{}:", indexes.read<std::uint32_t>("a sparsevec's index") + 1);
    append_float_text(read_float(stored), out);
    if (!indexes.done()) out += ',';
  }
  out += fmt::format("}}/{}", dimensions);
  stored.expect_end("a sparsevec");
}

}  // namespace redogate::extract
