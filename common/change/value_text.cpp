#include "common/change/value_text.h"

#include <fmt/core.h>

#include "common/base/byte_reader.h"
#include "common/change/datetime_text.h"
#include "common/change/float_text.h"
#include "common/change/numeric.h"

namespace redogate {
namespace {

template <std::integral T>
T whole_integer(Bytes wire) {
  ByteReader reader{wire};
  const T value = reader.read_big_endian<T>("a number");
  reader.expect_end("a number");
  return value;
}

void append_hex(Bytes bytes, std::string& out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const char c : bytes) {
    const auto byte = static_cast<std::uint8_t>(c);
    out += kDigits[byte >> 4];
    out += kDigits[byte & 0xF];
  }
}

void append_uuid(Bytes wire, std::string& out) {
  ByteReader reader{wire};
  for (const std::size_t size : {4U, 2U, 2U, 2U, 6U}) {
    append_hex(reader.take(size, "a uuid"), out);
    if (!reader.done()) out += '-';
  }
  reader.expect_end("a uuid");
}

void append_single_byte(std::uint8_t byte, std::string& out) {
  if (byte >= 0x80) {
    out += fmt::format("\\{:03o}", byte);
  } else if (byte != 0) {
    out += static_cast<char>(byte);
  }
}

}  // namespace

void append_value_text(ValueType type, Bytes wire, std::string& out) {
  switch (type) {
    using enum ValueType;
    case kBool: out += whole_integer<std::uint8_t>(wire) != 0 ? 't' : 'f'; return;
    case kInt2: out += std::to_string(whole_integer<std::int16_t>(wire)); return;
    case kInt4: out += std::to_string(whole_integer<std::int32_t>(wire)); return;
    case kInt8: out += std::to_string(whole_integer<std::int64_t>(wire)); return;
    case kOid: out += std::to_string(whole_integer<std::uint32_t>(wire)); return;
    case kFloat4: return append_float_text(std::bit_cast<float>(whole_integer<std::uint32_t>(wire)), out);
    case kFloat8: return append_float_text(std::bit_cast<double>(whole_integer<std::uint64_t>(wire)), out);
    case kNumeric: return append_numeric_text(numeric_from_wire(wire), out);
    case kChar: return append_single_byte(whole_integer<std::uint8_t>(wire), out);
    case kName:
    case kText:
    case kBpchar:
    case kVarchar:
    case kOutputText:
    case kJson: out += wire; return;
    case kJsonb: out += bytes_from(wire, 1, "the jsonb version"); return;
    case kBytea: return append_hex(wire, out += "\\x");
    case kUuid: return append_uuid(wire, out);
    case kDate: return append_date_text(whole_integer<std::int32_t>(wire), out);
    case kTime: return append_time_text(whole_integer<std::int64_t>(wire), out);
    case kTimestamp: return append_timestamp_text(whole_integer<std::int64_t>(wire), "", out);
    case kTimestampTz: return append_timestamp_text(whole_integer<std::int64_t>(wire), "+00", out);
    case kTimeTz: {
      ByteReader reader{wire};
      append_time_text(reader.read_big_endian<std::int64_t>("a time"), out);
      return append_zone_text(whole_integer<std::int32_t>(reader.rest()), out);
    }
    case kInterval: {
      ByteReader reader{wire};
      const auto microseconds = reader.read_big_endian<std::int64_t>("an interval");
      const auto days = reader.read_big_endian<std::int32_t>("an interval");
      return append_interval_text(whole_integer<std::int32_t>(reader.rest()), days, microseconds, out);
    }
  }
  throw Malformed{fmt::format("type {} is unknown", static_cast<std::uint32_t>(type))};
}

std::string value_text(ValueType type, Bytes wire) {
  std::string text;
  append_value_text(type, wire, text);
  return text;
}

}  // namespace redogate
