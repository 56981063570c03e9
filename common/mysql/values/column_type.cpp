#include "common/mysql/values/column_type.h"

#include "common/base/crc32c.h"
#include "common/change/sql_text.h"

namespace redogate::mysql {
namespace {

constexpr std::uint32_t kDigitsOfLargestInteger = 20;
constexpr std::uint32_t kModifierHeader = 4;
constexpr std::uint32_t kIntervalOfAllFields = 0x7FFF0000;

std::string name_of_type(const ColumnType& type) {
  switch (value_type_of(type)) {
    using enum ValueType;
    case kInt2: return "int2";
    case kInt4: return "int4";
    case kInt8: return "int8";
    case kFloat4: return "float4";
    case kFloat8: return "float8";
    case kNumeric: return "numeric";
    case kDate: return "date";
    case kInterval: return "interval";
    case kTimestamp: return "timestamp";
    case kTimestampTz: return "timestamptz";
    case kVarchar: return "varchar";
    case kText: return "text";
    case kJsonb: return "jsonb";
    case kUuid: return "uuid";
    case kOutputText: return type.kind == Kind::kBit ? "bit" : "inet";
    default: return "bytea";
  }
}

std::int32_t modifier_of(const ColumnType& type) {
  const auto of = [](std::uint32_t number) { return static_cast<std::int32_t>(number); };
  switch (value_type_of(type)) {
    using enum ValueType;
    case kNumeric:
      return of(((type.kind == Kind::kInteger ? kDigitsOfLargestInteger : type.length) << 16 | type.scale) +
                kModifierHeader);
    case kVarchar: return of(type.length + kModifierHeader);
    case kInterval: return of(kIntervalOfAllFields | type.scale);
    case kTimestamp:
    case kTimestampTz: return of(type.scale);
    default: return type.kind == Kind::kBit ? of(type.length) : -1;
  }
}

}  // namespace

ValueType value_type_of(const ColumnType& type) {
  const std::uint32_t bytes = type.length + (type.is_unsigned ? 1 : 0);
  switch (type.kind) {
    case Kind::kInteger:
      if (bytes > 8) return ValueType::kNumeric;
      return bytes > 4 ? ValueType::kInt8 : bytes > 2 ? ValueType::kInt4 : ValueType::kInt2;
    case Kind::kYear: return ValueType::kInt2;
    case Kind::kFloat: return ValueType::kFloat4;
    case Kind::kDouble: return ValueType::kFloat8;
    case Kind::kDecimal: return ValueType::kNumeric;
    case Kind::kDate: return ValueType::kDate;
    case Kind::kTime: return ValueType::kInterval;  // It may be negative, or 838 hours long.
    case Kind::kDatetime: return ValueType::kTimestamp;
    case Kind::kTimestamp: return ValueType::kTimestampTz;
    case Kind::kChar:
    case Kind::kVarchar: return type.length == 0 ? ValueType::kText : ValueType::kVarchar;
    case Kind::kJson: return ValueType::kJsonb;
    case Kind::kUuid: return ValueType::kUuid;
    case Kind::kBit:
    case Kind::kInet: return ValueType::kOutputText;
    default: return type.is_text() ? ValueType::kText : ValueType::kBytea;
  }
}

ColumnDefinition column_in_trail(const std::string& name, const ColumnType& type, std::size_t place) {
  ColumnDefinition column{name, value_type_of(type), name_of_type(type), modifier_of(type),
                          static_cast<std::uint16_t>(place + 1)};
  column.finite = type.kind == Kind::kTime;
  if (column.type == ValueType::kOutputText) column.shape = {{.name = column.type_name}};
  return column;
}

std::string sql_type_of(const ColumnType& type) {
  if (type.kind == Kind::kTime) return "interval(" + std::to_string(type.scale) + ')';
  return name_of_type(type) + modifier_text(name_of_type(type), modifier_of(type));
}

// The high bits keep it clear of 0, and of the id that stands for large objects.
std::uint32_t id_of_table(const TableName& name) { return (crc32c(to_string(name)) >> 2) | (1U << 30); }

}  // namespace redogate::mysql
