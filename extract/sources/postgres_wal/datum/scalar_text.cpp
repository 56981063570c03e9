#include "extract/sources/postgres_wal/datum/scalar_text.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/base/byte_reader.h"
#include "common/change/float_text.h"
#include "common/change/position.h"
#include "extract/sources/postgres_wal/datum/extension_text.h"
#include "extract/sources/postgres_wal/datum/jsonpath.h"
#include "extract/sources/postgres_wal/datum/ltree.h"
#include "extract/sources/postgres_wal/datum/postgis.h"
#include "extract/sources/postgres_wal/datum/text_search.h"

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

// PATH
void append_path(ByteReader& stored, std::string& out) {
  const auto count = stored.read<std::uint32_t>("a path's size");
  const bool closed = stored.read<std::uint32_t>("a path's kind") != 0;
  stored.take(4, "a path's padding");
  append_points(count, closed, stored, out);
}

// POLYGON
void append_polygon(ByteReader& stored, std::string& out) {
  const auto count = stored.read<std::uint32_t>("a polygon's size");
  stored.take(4 * sizeof(double), "a polygon's bounding box");
  append_points(count, true, stored, out);
}

// inet_struct
void append_address(bool always_with_prefix, ByteReader& stored, std::string& out) {
  constexpr std::uint8_t kIpv4Family = 2;  // PGSQL_AF_INET
  const bool ipv4 = stored.read<std::uint8_t>("an address's family") == kIpv4Family;
  const std::size_t prefix = stored.read<std::uint8_t>("an address's prefix");
  const Bytes address = stored.take(ipv4 ? 4 : 16, "an address");
  if (ipv4) {  // inet_ntop goes through sprintf, which costs as much as the rest of a row.
    for (const char byte : address) out.append(std::to_string(static_cast<std::uint8_t>(byte))) += '.';
    out.pop_back();
  } else {
    std::array<char, INET6_ADDRSTRLEN> text{};
    out += ::inet_ntop(AF_INET6, address.data(), text.data(), text.size());
  }
  if (always_with_prefix || prefix != address.size() * 8) out += fmt::format("/{}", prefix);
}

void append_mac_address(ByteReader& stored, std::string& out) {
  while (!stored.done()) {
    out += fmt::format("{:02x}", stored.read<std::uint8_t>("a MAC address"));
    if (!stored.done()) out += ':';
  }
}

// VarBit
void append_bits(ByteReader& stored, std::string& out) {
  const std::size_t count = stored.read<std::uint32_t>("a bit string's size");
  const Bytes bits = stored.take((count + 7) / 8, "a bit string");
  for (std::size_t bit = 0; bit < count; ++bit) out += (bits[bit / 8] & 0x80 >> bit % 8) != 0 ? '1' : '0';
}

void append_lsn(ByteReader& stored, std::string& out) { out += to_string(Lsn{stored.read<std::uint64_t>("an LSN")}); }

// ItemPointerData
void append_tuple_id(ByteReader& stored, std::string& out) {
  const std::uint32_t high = stored.read<std::uint16_t>("a tid");
  const std::uint32_t low = stored.read<std::uint16_t>("a tid");
  out += fmt::format("({},{})", high << 16 | low, stored.read<std::uint16_t>("a tid"));
}

template <std::integral T>
void append_number(ByteReader& stored, std::string& out) {
  out += std::to_string(stored.read<T>("a number"));
}

void append_verbatim(ByteReader& stored, std::string& out) { out += stored.rest(); }

// As under lc_monetary 'C'. The stored number does not say which currency or how many decimals it was entered with.
void append_money(ByteReader& stored, std::string& out) {
  const auto bits = stored.read<std::uint64_t>("an amount of money");
  const bool negative = static_cast<std::int64_t>(bits) < 0;
  const std::uint64_t cents = negative ? 0 - bits : bits;
  std::string units = std::to_string(cents / 100);
  for (std::size_t end = units.size(); end > 3; end -= 3) units.insert(end - 3, 1, ',');
  out += fmt::format("{}${}.{:02}", negative ? "-" : "", units, cents % 100);
}

template <std::integral T>
void append_numbers(std::uint32_t count, char separator, ByteReader& stored, std::string& out) {
  for (std::uint32_t index = 0; index < count; ++index) {
    if (index > 0) out += separator;
    append_number<T>(stored, out);
  }
}

// int2vector and oidvector are stored as arrays.
template <std::integral T>
void append_catalog_vector(ByteReader& stored, std::string& out) {
  const auto dimensions = stored.read<std::uint32_t>("a vector's dimensions");
  const bool has_nulls = stored.read<std::uint32_t>("a vector's offset") != 0;
  if (dimensions > 1 || has_nulls) throw Malformed{"an int2vector or oidvector is not a plain list"};
  if (dimensions == 0) return;
  stored.skip(sizeof(Oid), "a vector's type");
  const auto count = stored.read<std::uint32_t>("a vector's size");
  stored.skip(4, "a vector's lower bound");
  append_numbers<T>(count, ' ', stored, out);
}

// pg_snapshot: nxip, xmin, xmax, xip.
void append_snapshot(ByteReader& stored, std::string& out) {
  const auto running = stored.read<std::uint32_t>("a snapshot's size");
  append_numbers<std::uint64_t>(2, ':', stored, out);
  out += ':';
  append_numbers<std::uint64_t>(running, ',', stored, out);
}

struct Printer {
  Oid type;
  std::string_view name;
  ScalarPrinter append;
};

constexpr Oid kJsonpath = 4072;

constexpr auto kPrinters = std::to_array<Printer>({
    {22, "int2vector", append_catalog_vector<std::int16_t>},
    {27, "tid", append_tuple_id},
    {28, "xid", append_number<std::uint32_t>},
    {29, "cid", append_number<std::uint32_t>},
    {30, "oidvector", append_catalog_vector<Oid>},
    {142, "xml", append_verbatim},
    {194, "pg_node_tree", append_verbatim},
    {600, "point", [](ByteReader& in, std::string& out) { append_coordinates("(#,#)", in, out); }},
    {601, "lseg", [](ByteReader& in, std::string& out) { append_coordinates("[(#,#),(#,#)]", in, out); }},
    {602, "path", append_path},
    {603, "box", [](ByteReader& in, std::string& out) { append_coordinates("(#,#),(#,#)", in, out); }},
    {604, "polygon", append_polygon},
    {628, "line", [](ByteReader& in, std::string& out) { append_coordinates("{#,#,#}", in, out); }},
    {650, "cidr", [](ByteReader& in, std::string& out) { append_address(true, in, out); }},
    {718, "circle", [](ByteReader& in, std::string& out) { append_coordinates("<(#,#),#>", in, out); }},
    {774, "macaddr8", append_mac_address},
    {790, "money", append_money},
    {829, "macaddr", append_mac_address},
    {869, "inet", [](ByteReader& in, std::string& out) { append_address(false, in, out); }},
    {1560, "bit", append_bits},
    {1562, "varbit", append_bits},
    {1790, "refcursor", append_verbatim},
    {2970, "txid_snapshot", append_snapshot},
    {3220, "pg_lsn", append_lsn},
    {3614, "tsvector", append_tsvector},
    {3615, "tsquery", append_tsquery},
    {kJsonpath, "jsonpath", append_jsonpath},
    {5038, "pg_snapshot", append_snapshot},
    {5069, "xid8", append_number<std::uint64_t>},
});

struct ExtensionPrinter {
  std::string_view name;
  ScalarPrinter append;
};

constexpr auto kExtensionPrinters = std::to_array<ExtensionPrinter>({
    {"citext", append_verbatim},
    {"cube", append_cube},
    {"geography", append_geometry},
    {"geometry", append_geometry},
    {"halfvec", append_halfvec},
    {"hstore", append_hstore},
    {"lquery", append_lquery},
    {"ltree", append_ltree},
    {"ltxtquery", append_ltxtquery},
    {"sparsevec", append_sparsevec},
    {"vector", append_vector},
});

}  // namespace

ScalarPrinter find_scalar_printer(Oid type, std::string_view name, const WalVersion& version) {
  if (type >= kFirstUserOid) {
    const auto* printer = std::ranges::find(kExtensionPrinters, name, &ExtensionPrinter::name);
    return printer == kExtensionPrinters.end() ? nullptr : printer->append;
  }
  if (type == kJsonpath && version.jsonpath_has_bare_numbers) return append_jsonpath_with_bare_numbers;
  const auto* printer = std::ranges::find(kPrinters, type, &Printer::type);
  return printer == kPrinters.end() ? nullptr : printer->append;
}

}  // namespace redogate::extract
