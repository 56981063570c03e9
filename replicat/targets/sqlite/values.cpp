#include "replicat/targets/sqlite/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/base/text.h"
#include "common/change/value_text.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat::sqlite {
namespace {

constexpr std::size_t kDigitsInReal = 15;  // A decimal of no more comes back from a double as it was.
constexpr std::int64_t kLargestIntegerInReal = std::int64_t{1} << 53;

template <typename Number>
std::optional<Number> parse(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

std::size_t significant_digits(std::string_view decimal) {
  const std::size_t first = decimal.find_first_of("123456789");
  if (first == std::string_view::npos) return 0;
  const std::string_view digits = decimal.substr(first, decimal.find_last_of("123456789") + 1 - first);
  return static_cast<std::size_t>(std::ranges::count_if(digits, is_digit));
}

Refusal would_round(const ColumnDefinition& column, std::string_view number) {
  return {fmt::format("SQLite would round {} in column {}; declare that column as TEXT or with no type, or ask for the "
                      "conversion by assigning it in a COLMAP",
                      number.substr(0, 60), display_name(column.name)),
          false, Refusal::kAlteredValue};
}

void bind_integer(Statement& statement, const ColumnDefinition& column, Affinity affinity, std::int64_t value) {
  if (affinity == Affinity::kReal && !column.converted &&
      (value > kLargestIntegerInReal || value < -kLargestIntegerInReal)) {
    throw would_round(column, std::to_string(value));
  }
  statement.bind(value);
}

void bind_decimal(Statement& statement, const ColumnDefinition& column, Affinity affinity, std::string_view text) {
  const bool finite = is_digit(text.back());
  const std::size_t point = std::min(text.find('.'), text.size());
  const bool whole = text.find_first_not_of(".0", point) == std::string_view::npos;
  const auto integer = whole ? parse<std::int64_t>(text.substr(0, point)) : std::nullopt;
  const double real = finite && significant_digits(text) <= kDigitsInReal ? parse<double>(text).value_or(0) : 0;
  if (affinity == Affinity::kText || !finite) {
    statement.bind(text);
    return;
  }
  if (integer) {
    bind_integer(statement, column, affinity, *integer);
  } else if (std::isnormal(real) && !whole) {
    statement.bind_real(real);
  } else if (affinity == Affinity::kNone || std::isnormal(real) || column.converted) {
    statement.bind(text);
  } else {
    throw would_round(column, text);
  }
}

void bind_float(Statement& statement, ValueType type, Affinity affinity, Bytes wire) {
  // Through its text, so that a float4's 0.1 is 0.1. NaN would be stored as NULL.
  const std::string text = value_text(type, wire);
  if (affinity == Affinity::kText || text == "NaN") {
    statement.bind(text);
  } else {
    statement.bind_real(parse<double>(text).value());
  }
}

// '42' comes back from an integer as it was; '007' and '1.10' do not.
void check_stays_text(const ColumnDefinition& column, Affinity affinity, std::string_view text) {
  if (affinity == Affinity::kText || affinity == Affinity::kNone || column.converted) return;
  const std::string_view bare = trim(text).substr(trim(text).starts_with('+') ? 1 : 0);
  double ignored = 0;
  const bool is_number = bare.find_first_not_of("0123456789+-.eE") == std::string_view::npos && !bare.empty() &&
                         std::from_chars(bare.begin(), bare.end(), ignored).ptr == bare.end();
  const auto integer = parse<std::int64_t>(text);
  if (!is_number || (affinity == Affinity::kNumeric && integer && std::to_string(*integer) == text)) return;
  throw Refusal{fmt::format("SQLite would turn the text '{}' into a number in column {}; declare that column as TEXT, "
                            "or ask for the conversion by assigning it in a COLMAP",
                            text.substr(0, 60), display_name(column.name)),
                false, Refusal::kAlteredValue};
}

}  // namespace

Affinity affinity_of(std::string_view declared_type, bool strict_table) {
  const std::string type = to_upper(declared_type);
  const auto has = [&](std::string_view part) { return type.find(part) != std::string::npos; };
  if (has("INT")) return Affinity::kNumeric;
  if (has("CHAR") || has("CLOB") || has("TEXT")) return Affinity::kText;
  if (has("BLOB") || type.empty() || (strict_table && type == "ANY")) return Affinity::kNone;
  return has("REAL") || has("FLOA") || has("DOUB") ? Affinity::kReal : Affinity::kNumeric;
}

std::string_view declared_type_for(ValueType type) {
  switch (type) {
    using enum ValueType;
    case kBool:
    case kInt2:
    case kInt4:
    case kInt8:
    case kOid: return "INTEGER";
    case kFloat4:
    case kFloat8: return "REAL";
    case kBytea: return "BLOB";
    case kNumeric: return "";  // Any type with a number's affinity would round a long decimal's text.
    default: return "TEXT";
  }
}

void bind_value(Statement& statement, const ColumnDefinition& column, Affinity affinity, Value value) {
  if (!value.present()) {
    statement.bind_null();
    return;
  }
  ByteReader wire{value.bytes};
  switch (column.type) {
    using enum ValueType;
    case kBool: statement.bind(wire.read<std::uint8_t>("a bool") != 0 ? 1 : 0); break;
    case kInt2: statement.bind(wire.read_big_endian<std::int16_t>("an integer")); break;
    case kInt4: statement.bind(wire.read_big_endian<std::int32_t>("an integer")); break;
    case kOid: statement.bind(wire.read_big_endian<std::uint32_t>("an integer")); break;
    case kInt8: bind_integer(statement, column, affinity, wire.read_big_endian<std::int64_t>("an integer")); break;
    case kFloat4:
    case kFloat8: bind_float(statement, column.type, affinity, value.bytes); break;
    case kNumeric: bind_decimal(statement, column, affinity, value_text(column.type, value.bytes)); break;
    case kBytea: statement.bind_blob(value.bytes); break;
    case kText:
    case kVarchar:
    case kBpchar:
    case kJson:
      check_stays_text(column, affinity, value.bytes);
      statement.bind(value.bytes, false);
      break;
    default: {
      const std::string text = value_text(column.type, value.bytes);
      check_stays_text(column, affinity, text);
      statement.bind(text);
    }
  }
}

}  // namespace redogate::replicat::sqlite
