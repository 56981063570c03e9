#include "extract/sources/mysql/translation/values_of_columns.h"

#include <algorithm>
#include <cmath>

#include "common/base/text.h"
#include "common/change/value_text.h"

namespace redogate::extract::binlog {
namespace {

bool is_ascii(Bytes text) {
  return std::ranges::none_of(text, [](char byte) { return (byte & 0x80) != 0; });
}

std::optional<std::string> label_for(const ColumnType& type, const std::string& text) {
  const auto found = std::ranges::find(type.labels, text);
  const auto others =
      std::ranges::count_if(type.labels, [&](const auto& label) { return equal_ignoring_case(label, text); });
  if (type.kind == Kind::kSet && text.empty()) return text;
  if (found != type.labels.end() && others == 1) return text;
  if (type.kind == Kind::kEnum) return std::nullopt;
  std::string chosen;  // As the server would print it.
  for (const std::string& label : type.labels) {
    if ((',' + text + ',').find(',' + label + ',') != std::string::npos) chosen += (chosen.empty() ? "" : ",") + label;
  }
  return chosen.size() == text.size() ? std::optional{chosen} : std::nullopt;
}

// As a query would give it. Nothing unless the constant is plainly of the column's kind.
std::optional<std::string> printed_default(const Column& column) {
  const auto& [form, text] = column.preset;
  const bool is_text = form == Default::Form::kText;
  const bool is_bytes = form == Default::Form::kBytes;
  const auto if_so = [](bool holds, std::string printed) {
    return holds ? std::optional{std::move(printed)} : std::nullopt;
  };
  switch (column.type.kind) {
    using enum Kind;
    case kEnum:
    case kSet: return is_text ? label_for(column.type, text) : std::nullopt;
    case kChar: return if_so(is_text, text.substr(0, text.find_last_not_of(' ') + 1));
    case kVarchar:
    case kText: return if_so(is_text || (!is_bytes && text.size() == 1), text);
    case kBinary:
    case kBlob: return if_so(is_bytes || (is_text && is_ascii(text)), text);
    case kBit: return is_bytes ? text : if_so(!is_text && text.size() == 1, {static_cast<char>(text[0] - '0')});
    case kTimestamp: return if_so(is_text && text.starts_with("0000-00-00"), text);  // Others go by the session's zone.
    case kGeometry:
    case kJson: return std::nullopt;
    default: return if_so(!is_bytes && (!column.is_rounded || std::strtod(text.c_str(), nullptr) == 0), text);
  }
}

std::optional<std::string> implicit_default(const ColumnType& type) {
  if (type.is_date()) return "0000-00-00";
  if (type.kind == Kind::kTime) return "00:00:00";
  if (type.kind == Kind::kEnum && !type.labels.empty()) return type.labels.front();
  if (type.kind <= Kind::kDecimal || type.kind == Kind::kYear) return "0000";
  return type.kind <= Kind::kBlob ? std::optional<std::string>{""} : std::nullopt;
}

KnownValue value_of_printed(const ColumnType& type, const std::optional<std::string>& text, const ValueWriter& writer) {
  ByteBuffer image;
  if (!text || !writer.put_printed(type, *text, image)) return std::nullopt;
  const Value value = ImageReader{image.view()}.next();
  return KnownValue{std::in_place, value.present() ? std::optional{std::string{value.bytes}} : std::nullopt};
}

bool holds_integers(const ColumnType& from, const ColumnType& to) {
  return to.is_unsigned == from.is_unsigned ? to.length >= from.length : from.is_unsigned && to.length > from.length;
}

// CHAR cuts trailing blanks. A set prints its members in the order of its labels.
bool keeps_text(const ColumnType& from, const ColumnType& to, bool is_strict) {
  if (to.kind == Kind::kEnum || to.kind == Kind::kSet) {
    auto next = to.labels.begin();
    return from.kind == to.kind && std::ranges::all_of(from.labels, [&](const std::string& label) {
             next = std::find(to.kind == Kind::kSet ? next : to.labels.begin(), to.labels.end(), label);
             return next != to.labels.end();
           });
  }
  if (to.kind == Kind::kChar && (from.kind == Kind::kVarchar || from.kind == Kind::kText)) return false;
  const bool has_length = from.kind <= Kind::kVarchar;
  return is_strict ||
         (to.kind == Kind::kText ? has_length || from.kind > Kind::kText : has_length && to.length >= from.length);
}

}  // namespace

KnownValue value_of_default(const Column& column, const ValueWriter& writer) {
  if (column.is_generated || column.preset.form >= Default::Form::kNow) return std::nullopt;
  if (column.preset.form == Default::Form::kNone) return KnownValue{std::in_place};
  return value_of_printed(column.type, printed_default(column), writer);
}

KnownValue value_of_older_rows(const Column& added, const ValueWriter& writer) {
  if (added.counts || added.is_generated) return std::nullopt;
  if (added.preset.form != Default::Form::kNone || !added.not_null) return value_of_default(added, writer);
  return value_of_printed(added.type, implicit_default(added.type), writer);
}

bool keeps_values(const Column& before, const Column& after, bool is_strict) {
  const ColumnType& from = before.type;
  const ColumnType& to = after.type;
  // Outside a strict mode, the server cuts what is too long, and puts a ? for what the character set lacks.
  const bool may_lack_characters =
      before.characters != after.characters && after.characters.find("utf8mb4") == std::string::npos;
  const bool may_be_shorter = (to.kind == Kind::kText || to.kind == Kind::kBlob) &&
                              before.declared_type != after.declared_type && !after.declared_type.starts_with("long");
  if (!is_strict && ((to.is_text() && may_lack_characters) || may_be_shorter)) return false;
  if (from == to && before.is_rounded == after.is_rounded) return true;
  if (from.is_text() && to.is_text()) return keeps_text(from, to, is_strict);
  if (from.kind == Kind::kBinary && to.kind == Kind::kBlob) return is_strict;
  if (from.kind == Kind::kInteger && to.kind == Kind::kDecimal) return is_strict;
  if (from.kind != to.kind || after.is_rounded) return false;
  switch (from.kind) {
    using enum Kind;
    case kInteger: return is_strict || holds_integers(from, to);
    case kDecimal: return to.scale >= from.scale && (is_strict || to.length - to.scale >= from.length - from.scale);
    case kTime:
    case kDatetime:
    case kTimestamp: return to.scale >= from.scale;
    default: return from.kind == kFloat || from.kind == kDouble;
  }
}

std::string sql_constant(const ColumnType& type, Bytes value) {
  std::string text = value_text(value_type_of(type), value);
  // MySQL would compare a number in quotes as a double.
  if (type.kind == Kind::kInteger || type.kind == Kind::kDecimal) return text;
  return (value_type_of(type) == ValueType::kBytea ? "bytea " : "") + enclose(text, '\'');
}

bool is_valid_in_postgres(const ColumnType& type, Bytes value) {
  if (type.is_text()) return is_utf8(value) && value.find('\0') == Bytes::npos;
  if (!type.is_date()) return true;
  ByteReader reader{value};
  return !zero_date_of(type.kind == Kind::kDate ? reader.read_big_endian<std::int32_t>("a date")
                                                : reader.read_big_endian<std::int64_t>("a time") / kMicrosecondsOfDay);
}

}  // namespace redogate::extract::binlog
