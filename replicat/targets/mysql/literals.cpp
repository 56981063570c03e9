#include "replicat/targets/mysql/literals.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "common/base/text.h"
#include "common/change/typed_value.h"
#include "common/change/value_text.h"
#include "common/mapping/decimal.h"
#include "common/mysql/values/value_writer.h"
#include "replicat/targets/interface/binding.h"
#include "replicat/targets/mysql/json_literal.h"

namespace redogate::replicat::mysql {
namespace {

using enum ValueType;

bool is_integer(ValueType type) { return type == kInt2 || type == kInt4 || type == kInt8 || type == kOid; }
bool is_plain_text(ValueType type) {
  return type == kText || type == kVarchar || type == kBpchar || type == kJson || type == kName || type == kOutputText;
}

std::size_t places_that_count(std::string_view number) {
  const std::size_t point = number.find('.');
  return point == std::string_view::npos ? 0 : number.find_last_not_of('0') - point;
}

template <typename Real>
std::string shortest_text(Real value) {
  std::array<char, 32> room{};
  return {room.data(), std::to_chars(room.begin(), room.end(), value, std::chars_format::scientific).ptr};
}

// In `pattern` a 0 stands for any digit.
bool looks_like(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text, pattern,
                            [](char given, char wanted) { return wanted == '0' ? is_digit(given) : given == wanted; });
}

bool is_clock(std::string_view text, std::uint32_t places) {
  const std::string_view whole = text.substr(0, text.find('.'));
  return (looks_like(whole, "00:00:00") || looks_like(whole, "000:00:00")) && places_that_count(text) <= places &&
         std::ranges::all_of(text.substr(std::min(whole.size() + 1, text.size())), is_digit);
}

// SHOW CREATE TABLE has a ? for a character of four bytes.
bool is_label(std::string_view label, std::string_view text) {
  for (const char byte : label) {
    const std::size_t size = byte == '?' && utf8_character_size(text) == 4 ? 4 : text.starts_with(byte) ? 1 : 0;
    if (size == 0) return false;
    text.remove_prefix(size);
  }
  return text.empty();
}

// A set gives its members back in the order of its labels.
bool has_labels(const ColumnType& type, std::string_view text) {
  if (type.kind == Kind::kEnum)
    return std::ranges::any_of(type.labels, [&](const std::string& label) { return is_label(label, text); });
  for (const std::string& label : type.labels) {
    const std::string_view member = text.substr(0, text.find(','));
    if (is_label(label, member)) text.remove_prefix(std::min(member.size() + 1, text.size()));
  }
  return text.empty();
}

class LiteralWriter {
 public:
  LiteralWriter(const ColumnDefinition& source, const Column& column, Bytes wire, std::string& out)
      : source_{source}, column_{column}, type_{column.type}, wire_{wire}, out_{out} {}

  void write() {
    if (type_.kind == Kind::kInteger && is_integer(source_.type)) {
      out_ += std::to_string(integer_value(source_.type, wire_));
      return;
    }
    if (type_.kind >= Kind::kBinary && type_.kind <= Kind::kGeometry) return write_bytes();
    if (!is_plain_text(source_.type)) room_ = value_text(source_.type, wire_);
    text_ = is_plain_text(source_.type) ? wire_ : room_;
    if (source_.type == kBool && type_.kind <= Kind::kBit) text_ = boolean_value(wire_) ? "1" : "0";
    switch (type_.kind) {
      case Kind::kInteger:
      case Kind::kYear:
      case Kind::kDecimal: return write_decimal();
      case Kind::kFloat:
      case Kind::kDouble: return write_real();
      case Kind::kBit: return write_bits();
      case Kind::kDate:
      case Kind::kDatetime:
      case Kind::kTimestamp: return write_moment();
      case Kind::kTime: require(is_clock(text_.substr(text_.starts_with('-') ? 1 : 0), type_.scale)); break;
      case Kind::kChar:
        require(!text_.ends_with(' ') || source_.type == kBpchar);
        text_ = text_.substr(0, text_.find_last_not_of(' ') + 1);
        break;
      case Kind::kEnum:
      case Kind::kSet: require(has_labels(type_, text_)); break;
      case Kind::kJson: return require(append_json_literal(text_, out_));
      default: break;
    }
    quote(text_);
  }

 private:
  // A COLMAP's assignment asks for whatever the server makes of the value.
  void require(bool is_kept) const {
    if (is_kept || source_.converted) return;
    throw altered_value(fmt::format("column {}, of type {},", display_name(column_.name), column_.declared_type),
                        value_text(source_.type, wire_));
  }

  void quote(std::string_view text) {
    out_ += '\'';
    for (std::size_t mark = 0; (mark = text.find('\'')) != std::string_view::npos; text.remove_prefix(mark + 1))
      out_.append(text.substr(0, mark + 1)) += '\'';
    out_.append(text) += '\'';
  }

  void write_bytes() {
    const bool is_raw = source_.type == kBytea || is_plain_text(source_.type) ||
                        (source_.type == kUuid && type_.length == wire_.size());
    if (!is_raw) room_ = value_text(source_.type, wire_);
    const Bytes bytes = is_raw ? wire_ : room_;
    require(type_.kind != Kind::kBinary || bytes.size() == type_.length);
    if (bytes.size() < kMiB) {
      out_.append("x'").append(to_hex(bytes)) += '\'';
    } else {
      out_ += "_binary";  // Digits would take twice the room in a packet.
      quote(bytes);
    }
  }

  // '007' would come back as 7, and a YEAR of 7 as 2007.
  void write_decimal() {
    std::optional<std::string> number = plain_decimal(text_);
    require(number && (!is_plain_text(source_.type) || number == text_) && places_that_count(*number) <= type_.scale);
    if (!number) return quote(text_);
    require(type_.kind != Kind::kYear || number == "0" || number->size() == 4);
    if (const std::size_t point = number->find('.'); point != std::string::npos)
      number->resize(point + (places_that_count(*number) == 0 ? 0 : 1 + places_that_count(*number)));
    out_ += *number;
  }

  void write_real() {
    double real = NAN;
    const bool is_number = std::from_chars(text_.begin(), text_.end(), real).ptr == text_.end() && std::isfinite(real);
    require(is_number);
    if (!is_number) return quote(text_);
    const bool is_short = type_.kind == Kind::kFloat;
    if (is_short) real = source_.type == kFloat4 ? float4_value(wire_) : static_cast<float>(real);
    if (source_.type != kFloat4 && (source_.type != kFloat8 || is_short))
      require(compare_numbers(is_short ? shortest_text(static_cast<float>(real)) : shortest_text(real), text_) == 0);
    if (column_.is_rounded) require(places_that_count(plain_decimal(text_).value_or("")) <= type_.scale);
    out_ += shortest_text(real);
  }

  void write_bits() {
    if (is_integer(source_.type)) return write_decimal();
    const bool are_bits = text_.find_first_not_of("01") == std::string_view::npos;
    require(are_bits && text_.size() == type_.length);
    out_ += are_bits ? "b" : "";
    quote(text_);
  }

  void write_moment() {
    constexpr std::string_view kDay = "0000-00-00";
    if (text_.ends_with("+00")) text_.remove_suffix(3);
    const std::string_view clock = text_.substr(std::min(kDay.size() + 1, text_.size()));
    if (type_.kind == Kind::kDate && clock == "00:00:00") text_ = text_.substr(0, kDay.size());
    require(looks_like(text_.substr(0, kDay.size()), kDay) &&
            (text_.size() == kDay.size() || (type_.kind != Kind::kDate && is_clock(clock, type_.scale))));
    quote(text_);
  }

  const ColumnDefinition& source_;
  const Column& column_;
  const ColumnType& type_;
  Bytes wire_;
  std::string& out_;
  std::string room_;
  std::string_view text_;
};

// The type that a query's text is to be read as, to give the source's.
std::optional<ColumnType> reading_type(const ColumnDefinition& source, const ColumnType& stored) {
  constexpr std::uint32_t kBytesOfUuid = 16;
  if (is_plain_text(source.type) && (stored.is_text() || stored.kind >= Kind::kUuid)) return ColumnType{Kind::kText};
  if (source.type == kUuid && stored.is_text()) return ColumnType{Kind::kUuid, kBytesOfUuid};
  if (source.type == kJsonb && stored.is_text()) return ColumnType{Kind::kJson};
  if (source.type == kTimestampTz && stored.kind == Kind::kDatetime) return stored;
  if (is_integer(source.type) && source.type != kOid && stored.kind == Kind::kInteger)
    return ColumnType{Kind::kInteger, source.type == kInt2 ? 2U : source.type == kInt4 ? 4U : 8U};
  const bool has_other_scale =
      source.type == kNumeric && source.type_modifier != column_in_trail("", stored, 0).type_modifier;
  return value_type_of(stored) == source.type && !has_other_scale ? std::optional{stored} : std::nullopt;
}

}  // namespace

void append_literal(const ColumnDefinition& source, const Column& column, Value value, std::string& out) {
  if (value.present()) return LiteralWriter{source, column, value.bytes, out}.write();
  out += "NULL";
}

bool compares_exactly(const Column& column) {
  const Kind kind = column.type.kind;
  if (kind < Kind::kChar || kind > Kind::kText) return kind != Kind::kGeometry;
  return column.characters.ends_with("_0900_bin") || column.characters.ends_with("_nopad_bin") ||
         (kind == Kind::kChar && column.characters.ends_with("_bin"));
}

void append_match(const ColumnDefinition& source, const Column& column, Value value, std::string& out) {
  const std::string name = sql_name(column.name);
  if (!value.present()) {
    out.append(name).append(" IS NULL");
    return;
  }
  std::string constant;
  append_literal(source, column, value, constant);
  if (column.type.kind == Kind::kGeometry) {
    out += fmt::format("hex({}) = hex({})", name, constant);
  } else if (compares_exactly(column)) {
    out.append(name).append(" = ").append(constant);
  } else {  // The first half can use an index.
    out +=
        fmt::format("{0} = {1} AND CAST(CONVERT({0} USING utf8mb4) AS BINARY) = CAST({1} AS BINARY)", name, constant);
  }
}

// A FLOAT would be printed with six digits.
std::string selection_of(const Column& column) {
  return sql_name(column.name) +
         (column.type.kind == Kind::kFloat || column.type.kind == Kind::kDouble ? " * 1e0" : "");
}

void put_stored(const ColumnDefinition& source, const Column& column, Value stored, ByteBuffer& image) {
  static const OddValueSettings as_they_are;
  if (!stored.present()) return put_value(image, stored);
  if (source.type == kBool && column.type.kind == Kind::kInteger)
    return put_value(image, Value::of(Bytes{stored.bytes == "0" ? "\0" : "\1", 1}));
  const std::optional<ColumnType> type = source.type == kBpchar ? std::nullopt : reading_type(source, column.type);
  if (!type || !ValueWriter{as_they_are}.put_printed(*type, stored.bytes, image))
    put_state(image, ValueState::kNotCaptured);
}

}  // namespace redogate::replicat::mysql
