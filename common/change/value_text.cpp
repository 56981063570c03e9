#include "common/change/value_text.h"

#include <fmt/core.h>

#include "common/base/byte_reader.h"
#include "common/change/datetime_text.h"
#include "common/change/float_text.h"
#include "common/change/numeric.h"
#include "common/change/typed_value.h"

namespace redogate {
namespace {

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

void append_single_byte(Bytes wire, std::string& out) {
  ByteReader reader{wire};
  const auto byte = reader.read<std::uint8_t>("a character");
  reader.expect_end("a character");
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
    case kBool: out += boolean_value(wire) ? 't' : 'f'; return;
    case kInt2:
    case kInt4:
    case kInt8:
    case kOid: out += std::to_string(integer_value(type, wire)); return;
    case kFloat4: return append_float_text(float4_value(wire), out);
    case kFloat8: return append_float_text(float8_value(wire), out);
    case kNumeric: return append_numeric_text(numeric_from_wire(wire), out);
    case kChar: return append_single_byte(wire, out);
    case kName:
    case kText:
    case kBpchar:
    case kVarchar:
    case kOutputText:
    case kJson: out += wire; return;
    case kJsonb: out += bytes_from(wire, 1, "the jsonb version"); return;
    case kBytea: return append_hex(wire, out += "\\x");
    case kUuid: return append_uuid(wire, out);
    case kDate: return append_date_text(date_value(wire), out);
    case kTime: return append_time_text(microseconds_value(wire), out);
    case kTimestamp: return append_timestamp_text(microseconds_value(wire), "", out);
    case kTimestampTz: return append_timestamp_text(microseconds_value(wire), "+00", out);
    case kTimeTz: {
      const ZonedTime time = zoned_time_value(wire);
      append_time_text(time.microseconds, out);
      return append_zone_text(time.seconds_west, out);
    }
    case kInterval: {
      const Interval interval = interval_value(wire);
      return append_interval_text(interval.months, interval.days, interval.microseconds, out);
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
