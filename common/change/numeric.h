#pragma once

#include <string>

#include "common/base/bytes.h"

namespace redogate {

// A view of a PostgreSQL numeric: digits in base 10,000, the first worth 10,000 to the power of `weight`.
struct Numeric {
  static constexpr std::uint16_t kPositive = 0x0000;
  static constexpr std::uint16_t kNegative = 0x4000;
  static constexpr std::uint16_t kNan = 0xC000;
  static constexpr std::uint16_t kInfinity = 0xD000;
  static constexpr std::uint16_t kMinusInfinity = 0xF000;

  std::uint16_t sign = kPositive;
  std::int16_t weight = 0;
  std::uint16_t scale = 0;  // Decimal places to show.
  Bytes digits{};           // Two bytes each.
  bool big_endian = false;  // On the wire; not in a stored tuple.

  std::size_t digit_count() const { return digits.size() / 2; }
  // Zero beyond either end.
  std::uint16_t digit(int index) const {
    if (index < 0 || static_cast<std::size_t>(index) >= digit_count()) return 0;
    const auto value = load<std::uint16_t>(digits.data() + static_cast<std::size_t>(index) * 2);
    return big_endian ? swap_bytes(value) : value;
  }
};

Numeric numeric_from_wire(Bytes wire);  // Throws Malformed.
void append_numeric_text(const Numeric& number, std::string& out);

}  // namespace redogate
