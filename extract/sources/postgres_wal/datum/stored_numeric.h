#pragma once

#include "common/base/byte_reader.h"
#include "common/change/numeric.h"

namespace redogate::extract {

// From a numeric's content as a tuple or a jsonb stores it. Throws Malformed.
inline Numeric numeric_from_stored(Bytes content) {
  ByteReader reader{content};
  const unsigned header = reader.read<std::uint16_t>("a numeric's header");
  Numeric number;
  if ((header & 0xC000) == 0xC000) {
    number.sign = static_cast<std::uint16_t>(header & 0xF000);
  } else if ((header & 0x8000) != 0) {  // The short form, with a weight of seven bits.
    number.sign = (header & 0x2000) != 0 ? Numeric::kNegative : Numeric::kPositive;
    number.scale = header >> 7 & 0x3F;
    number.weight = static_cast<std::int16_t>(static_cast<int>(header & 0x3F) - static_cast<int>(header & 0x40));
  } else {
    number.sign = static_cast<std::uint16_t>(header & 0x4000);
    number.scale = static_cast<std::uint16_t>(header & 0x3FFF);
    number.weight = reader.read<std::int16_t>("a numeric's weight");
  }
  number.digits = reader.rest();
  return number;
}

}  // namespace redogate::extract
