#include "common/change/numeric.h"

#include "common/base/byte_reader.h"

namespace redogate {
namespace {

void append_four_places(std::uint16_t digit, std::string& out) {
  for (const int power : {1000, 100, 10, 1}) out += static_cast<char>('0' + digit / power % 10);
}

}  // namespace

Numeric numeric_from_wire(Bytes wire) {
  ByteReader reader{wire};
  Numeric number{.big_endian = true};
  const std::size_t count = reader.read_big_endian<std::uint16_t>("a numeric's length");
  number.weight = reader.read_big_endian<std::int16_t>("a numeric's weight");
  number.sign = reader.read_big_endian<std::uint16_t>("a numeric's sign");
  number.scale = reader.read_big_endian<std::uint16_t>("a numeric's scale");
  number.digits = reader.take(count * 2, "a numeric's digits");
  reader.expect_end("a numeric");
  return number;
}

void append_numeric_text(const Numeric& number, std::string& out) {
  switch (number.sign) {
    case Numeric::kNan: out += "NaN"; return;
    case Numeric::kInfinity: out += "Infinity"; return;
    case Numeric::kMinusInfinity: out += "-Infinity"; return;
    case Numeric::kNegative: out += '-'; break;
    case Numeric::kPositive: break;
    default: throw Malformed{"a numeric has an unknown sign"};
  }
  out += std::to_string(number.weight < 0 ? 0 : number.digit(0));
  for (int index = 1; index <= number.weight; ++index) append_four_places(number.digit(index), out);
  if (number.scale == 0) return;
  out += '.';
  const std::size_t end = out.size() + number.scale;
  for (int index = number.weight + 1; out.size() < end; ++index) append_four_places(number.digit(index), out);
  out.resize(end);
}

}  // namespace redogate
