#pragma once

#include "common/base/byte_reader.h"
#include "common/change/numeric.h"

namespace redogate::extract {

// From a numeric's content as a tuple or a jsonb stores it: NumericShort or NumericLong. Throws Malformed.
inline Numeric numeric_from_stored(Bytes content) {
  constexpr unsigned kSpecial = 0xC000;          // NUMERIC_SPECIAL: NaN or an infinity.
  constexpr unsigned kSpecialSignMask = 0xF000;  // NUMERIC_EXT_SIGN_MASK
  constexpr unsigned kShort = 0x8000;            // NUMERIC_SHORT
  constexpr unsigned kShortNegative = 0x2000;    // NUMERIC_SHORT_SIGN_MASK
  constexpr unsigned kShortScaleMask = 0x1F80;   // NUMERIC_SHORT_DSCALE_MASK
  constexpr unsigned kShortScaleShift = 7;       // NUMERIC_SHORT_DSCALE_SHIFT
  constexpr unsigned kShortWeightSign = 0x0040;  // NUMERIC_SHORT_WEIGHT_SIGN_MASK
  constexpr unsigned kShortWeightMask = 0x003F;  // NUMERIC_SHORT_WEIGHT_MASK
  constexpr unsigned kLongNegative = 0x4000;     // NUMERIC_NEG
  constexpr unsigned kLongScaleMask = 0x3FFF;    // NUMERIC_DSCALE_MASK
  ByteReader reader{content};
  const unsigned header = reader.read<std::uint16_t>("a numeric's header");
  Numeric number;
  if ((header & kSpecial) == kSpecial) {
    number.sign = static_cast<std::uint16_t>(header & kSpecialSignMask);
  } else if ((header & kShort) != 0) {
    number.sign = (header & kShortNegative) != 0 ? Numeric::kNegative : Numeric::kPositive;
    number.scale = static_cast<std::uint16_t>((header & kShortScaleMask) >> kShortScaleShift);
    number.weight = static_cast<std::int16_t>(static_cast<int>(header & kShortWeightMask) -
                                              static_cast<int>(header & kShortWeightSign));
  } else {
    number.sign = static_cast<std::uint16_t>(header & kLongNegative);
    number.scale = static_cast<std::uint16_t>(header & kLongScaleMask);
    number.weight = reader.read<std::int16_t>("a numeric's weight");
  }
  number.digits = reader.rest();
  return number;
}

}  // namespace redogate::extract
