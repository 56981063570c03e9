#include "extract/sources/mysql/events/decimals.h"

#include <fmt/core.h>

#include <array>

#include "extract/sources/mysql/events/events.h"

namespace redogate::extract::binlog {

// Nine digits take four bytes. The top bit is set unless it is negative, and then all bits are inverted.
std::string read_decimal(ByteReader& reader, std::uint32_t digits, std::uint32_t scale) {
  constexpr std::uint32_t kGroup = 9;
  constexpr std::array<std::size_t, kGroup + 1> kBytes{0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
  if (digits == 0 || scale > digits) throw Malformed{"a DECIMAL has an impossible size"};
  const bool is_negative = ByteReader{reader}.read<std::int8_t>("a DECIMAL") >= 0;
  std::string text;
  const auto read_group = [&](std::uint32_t count) {
    if (count == 0) return;
    const std::uint64_t top = std::uint64_t{1} << (8 * kBytes[count] - 1);
    const std::uint64_t flipped = (is_negative ? 2 * top - 1 : 0) ^ (text.empty() ? top : 0);
    fmt::format_to(std::back_inserter(text), "{:0{}}", read_big(reader, kBytes[count], "a DECIMAL") ^ flipped, count);
  };
  read_group((digits - scale) % kGroup);
  for (std::uint32_t left = (digits - scale) / kGroup + scale / kGroup; left > 0; --left) read_group(kGroup);
  read_group(scale % kGroup);
  if (text.size() != digits) throw Malformed{"a DECIMAL has a group that is too large"};
  text.insert(0, 1, '0');
  text.erase(0, std::min<std::size_t>(text.find_first_not_of('0'), digits - scale));
  if (scale > 0) text.insert(text.size() - scale, 1, '.');
  return is_negative ? '-' + text : text;
}

}  // namespace redogate::extract::binlog
