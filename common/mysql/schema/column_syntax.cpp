#include "common/mysql/schema/column_syntax.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"

namespace redogate::mysql {
namespace {

struct TypeName {
  std::string_view phrase;
  Kind kind;
  std::uint32_t length = 0;
};

// Longer phrases come before those that they begin with.
constexpr auto kTypeNames = std::to_array<TypeName>({
    {"TINYINT|BOOL|BOOLEAN|INT1", Kind::kInteger, 1},
    {"SMALLINT|INT2", Kind::kInteger, 2},
    {"MEDIUMINT|MIDDLEINT|INT3", Kind::kInteger, 3},
    {"INT|INTEGER|INT4", Kind::kInteger, 4},
    {"BIGINT|INT8|SERIAL", Kind::kInteger, 8},
    {"FLOAT|FLOAT4", Kind::kFloat},
    {"DOUBLE PRECISION|DOUBLE|FLOAT8|REAL", Kind::kDouble},
    {"DECIMAL|DEC|NUMERIC|FIXED", Kind::kDecimal, 10},
    {"BIT", Kind::kBit, 1},
    {"YEAR", Kind::kYear},
    {"DATE", Kind::kDate},
    {"TIME", Kind::kTime},
    {"DATETIME", Kind::kDatetime},
    {"TIMESTAMP", Kind::kTimestamp},
    {"VARCHAR|VARCHARACTER|NVARCHAR|CHAR VARYING|CHARACTER VARYING|NCHAR VARYING|NCHAR VARCHAR", Kind::kVarchar},
    {"CHAR|CHARACTER|NCHAR", Kind::kChar, 1},
    {"VARBINARY|LONG VARBINARY|TINYBLOB|BLOB|MEDIUMBLOB|LONGBLOB|VECTOR", Kind::kBlob},
    {"TINYTEXT|TEXT|MEDIUMTEXT|LONGTEXT|LONG VARCHAR|LONG", Kind::kText},
    {"ENUM", Kind::kEnum},
    {"SET", Kind::kSet},
    {"BINARY", Kind::kBinary, 1},
    {"GEOMETRY|POINT|LINESTRING|POLYGON|MULTIPOINT|MULTILINESTRING|MULTIPOLYGON|GEOMETRYCOLLECTION|GEOMCOLLECTION",
     Kind::kGeometry},
    {"JSON", Kind::kJson},
    {"UUID", Kind::kUuid, 16},
    {"INET6", Kind::kInet, 16},
    {"INET4", Kind::kInet, 4},
});

void read_sizes(Words sizes, Column& column) {
  constexpr std::uint32_t kBitsOfFloat = 24;
  ColumnType& type = column.type;
  if (type.kind == Kind::kEnum || type.kind == Kind::kSet) {
    for (Words label : sizes.list()) {
      const std::string text = read_default(label).text;
      type.labels.push_back(text.substr(0, text.find_last_not_of(' ') + 1));
    }
    return;
  }
  const auto first = static_cast<std::uint32_t>(sizes.number());
  const bool has_second = sizes.accept(",");
  if (has_second) type.scale = static_cast<std::uint32_t>(sizes.number());
  switch (type.kind) {
    using enum Kind;
    case kFloat:
    case kDouble:
      column.is_rounded = has_second;
      if (!has_second && first > kBitsOfFloat) type.kind = kDouble;
      return;
    case kTime:
    case kDatetime:
    case kTimestamp: type.scale = first; return;
    case kDecimal: type.length = first == 0 ? type.length : first; return;
    case kBit:
    case kChar:
    case kVarchar:
    case kBinary: type.length = first; return;
    default: return;
  }
}

}  // namespace

void read_type(Words& words, const Dialect& dialect, Column& column) {
  const Words start = words;
  words.accept("NATIONAL");
  const bool is_float = words.sees("REAL") && dialect.has(Dialect::kRealAsFloat);
  const auto* const known =
      std::ranges::find_if(kTypeNames, [&](const TypeName& some) { return words.accept(some.phrase); });
  if (known == kTypeNames.end() || dialect.has(Dialect::kOracle)) throw Malformed{"a column has an unknown type"};
  column.type = {is_float ? Kind::kFloat : known->kind, known->length};
  if (known->kind == Kind::kJson && dialect.is_mariadb) column.type.kind = Kind::kText;
  column.declared_type = to_lower(start.text_until(words));
  if (column.declared_type == "serial") column.declared_type = "bigint unsigned";
  if (column.declared_type == "real") column.declared_type = is_float ? "float" : "double";
  if (!words.sees("(")) return;
  const Words sizes = words;
  read_sizes(words.parenthesized(), column);
  std::vector<std::string> labels = column.type.labels;
  std::ranges::transform(labels, labels.begin(), escaped_literal);
  column.declared_type += labels.empty() ? sizes.text_until(words) : '(' + join(labels, ",") + ')';
}

Default read_default(Words& words) {
  using enum Default::Form;
  if (words.accept("NULL")) return {};
  if (words.sees("TRUE|FALSE")) return {kNumber, to_upper(words.take().text) == "TRUE" ? "1" : "0"};
  if (words.accept("CURRENT_TIMESTAMP|NOW|LOCALTIME|LOCALTIMESTAMP")) {
    Words places = words.sees("(") ? words.parenthesized() : Words{{}};
    return {kNow, places.done() ? "0" : std::to_string(places.number())};
  }
  const bool is_negative = words.accept("-");
  words.accept("+");
  if (words.next_is(Token::Form::kNumber)) return {kNumber, (is_negative ? "-" : "") + words.take().text};
  if (words.next_is(Token::Form::kBytes)) return {kBytes, words.take().text};
  words.accept("_utf8mb4|_utf8mb3|_utf8|N");
  if (!words.next_is(Token::Form::kText)) {
    words.skip();
    return {kExpression};
  }
  Default preset{kText};
  while (words.next_is(Token::Form::kText)) preset.text += words.take().text;
  return preset;
}

void make_binary(ColumnType& type) {
  if (type.kind == Kind::kChar) type.kind = Kind::kBinary;
  if (type.kind == Kind::kVarchar || type.kind == Kind::kText) type = {Kind::kBlob};
}

std::string escaped_literal(std::string_view text) {
  std::string literal;
  for (const char byte : enclose(text, '\''))
    byte == '\0' ? literal.append("\\0") : literal.append(byte == '\\' ? 2 : 1, byte);
  return literal;
}

}  // namespace redogate::mysql
