#include "extract/datum/scalar_text.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/base/byte_reader.h"
#include "common/change/position.h"
#include "common/postgres/server_routines.h"

namespace redogate::extract {
namespace {

// Each # in `pattern` stands for the next coordinate.
void append_coordinates(std::string_view pattern, ByteReader& stored, std::string& out) {
  for (const char c : pattern) {
    if (c == '#') {
      append_float_text(std::bit_cast<double>(stored.read<std::uint64_t>("a coordinate")), out);
    } else {
      out += c;
    }
  }
}

void append_points(std::uint32_t count, bool closed, ByteReader& stored, std::string& out) {
  out += closed ? '(' : '[';
  for (std::uint32_t point = 0; point < count; ++point)
    append_coordinates(point == 0 ? "(#,#)" : ",(#,#)", stored, out);
  out += closed ? ')' : ']';
}

void append_path(ByteReader& stored, std::string& out) {
  const auto count = stored.read<std::uint32_t>("a path's size");
  const bool closed = stored.read<std::uint32_t>("a path's kind") != 0;
  stored.take(4, "a path's padding");
  append_points(count, closed, stored, out);
}

void append_polygon(ByteReader& stored, std::string& out) {
  const auto count = stored.read<std::uint32_t>("a polygon's size");
  stored.take(4 * sizeof(double), "a polygon's bounding box");
  append_points(count, true, stored, out);
}

void append_address(bool always_with_prefix, ByteReader& stored, std::string& out) {
  constexpr std::uint8_t kIpv4Family = 2;
  const bool ipv4 = stored.read<std::uint8_t>("an address's family") == kIpv4Family;
  const std::size_t prefix = stored.read<std::uint8_t>("an address's prefix");
  const Bytes address = stored.take(ipv4 ? 4 : 16, "an address");
  std::array<char, INET6_ADDRSTRLEN> text{};
  out += ::inet_ntop(ipv4 ? AF_INET : AF_INET6, address.data(), text.data(), text.size());
  if (always_with_prefix || prefix != address.size() * 8) out += fmt::format("/{}", prefix);
}

void append_mac_address(ByteReader& stored, std::string& out) {
  while (!stored.done()) {
    out += fmt::format("{:02x}", stored.read<std::uint8_t>("a MAC address"));
    if (!stored.done()) out += ':';
  }
}

void append_bits(ByteReader& stored, std::string& out) {
  const std::size_t count = stored.read<std::uint32_t>("a bit string's size");
  const Bytes bits = stored.take((count + 7) / 8, "a bit string");
  for (std::size_t bit = 0; bit < count; ++bit) out += (bits[bit / 8] & 0x80 >> bit % 8) != 0 ? '1' : '0';
}

void append_lsn(ByteReader& stored, std::string& out) { out += to_string(Lsn{stored.read<std::uint64_t>("an LSN")}); }

void append_tuple_id(ByteReader& stored, std::string& out) {
  const std::uint32_t high = stored.read<std::uint16_t>("a tid");
  const std::uint32_t low = stored.read<std::uint16_t>("a tid");
  out += fmt::format("({},{})", high << 16 | low, stored.read<std::uint16_t>("a tid"));
}

template <std::integral T>
void append_number(ByteReader& stored, std::string& out) {
  out += std::to_string(stored.read<T>("a number"));
}

void append_lexeme_positions(ByteReader positions, std::string& out) {
  const auto count = positions.read<std::uint16_t>("a lexeme's positions");
  for (std::uint16_t index = 0; index < count; ++index) {
    const auto position = positions.read<std::uint16_t>("a lexeme's position");
    out += index == 0 ? ':' : ',';
    out += std::to_string(position & 0x3FFF);
    if (const int weight = position >> 14; weight != 0) out += "DCBA"[weight];
  }
}

// An entry has, from the lowest bit: whether positions follow the lexeme, 11 bits of length and 20 of offset.
void append_tsvector(ByteReader& stored, std::string& out) {
  const std::size_t count = stored.read<std::uint32_t>("a tsvector's size");
  ByteReader entries{stored.take(count * 4, "a tsvector's entries")};
  const Bytes lexemes = stored.rest();
  while (!entries.done()) {
    const auto entry = entries.read<std::uint32_t>("a tsvector's entry");
    const std::size_t length = entry >> 1 & 0x7FF;
    const std::size_t offset = entry >> 12;
    out += '\'';
    for (const char c : ByteReader{bytes_from(lexemes, offset, "a lexeme")}.take(length, "a lexeme"))
      out.append(c == '\'' || c == '\\' ? 2 : 1, c);
    out += '\'';
    if ((entry & 1) != 0)
      append_lexeme_positions(ByteReader{bytes_from(lexemes, align_up(offset + length, 2), "a lexeme's positions")},
                              out);
    if (!entries.done()) out += ' ';
  }
}

struct Printer {
  Oid type;
  std::string_view name;
  void (*append)(ByteReader& stored, std::string& out);
};

constexpr auto kPrinters = std::to_array<Printer>({
    {27, "tid", append_tuple_id},
    {28, "xid", append_number<std::uint32_t>},
    {29, "cid", append_number<std::uint32_t>},
    {600, "point", [](ByteReader& in, std::string& out) { append_coordinates("(#,#)", in, out); }},
    {601, "lseg", [](ByteReader& in, std::string& out) { append_coordinates("[(#,#),(#,#)]", in, out); }},
    {602, "path", append_path},
    {603, "box", [](ByteReader& in, std::string& out) { append_coordinates("(#,#),(#,#)", in, out); }},
    {604, "polygon", append_polygon},
    {628, "line", [](ByteReader& in, std::string& out) { append_coordinates("{#,#,#}", in, out); }},
    {650, "cidr", [](ByteReader& in, std::string& out) { append_address(true, in, out); }},
    {718, "circle", [](ByteReader& in, std::string& out) { append_coordinates("<(#,#),#>", in, out); }},
    {774, "macaddr8", append_mac_address},
    {829, "macaddr", append_mac_address},
    {869, "inet", [](ByteReader& in, std::string& out) { append_address(false, in, out); }},
    {1560, "bit", append_bits},
    {1562, "varbit", append_bits},
    {3220, "pg_lsn", append_lsn},
    {3614, "tsvector", append_tsvector},
    {5069, "xid8", append_number<std::uint64_t>},
});

}  // namespace

ScalarPrinter find_scalar_printer(Oid type, std::string_view /*name*/, const WalVersion& /*version*/) {
  const auto* printer = std::ranges::find(kPrinters, type, &Printer::type);
  return printer == kPrinters.end() ? nullptr : printer->append;
}

}  // namespace redogate::extract
