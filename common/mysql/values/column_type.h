// MySQL's types, and what each is in the trail.
#pragma once

#include "common/change/table_definition.h"

namespace redogate::mysql {

enum class Kind : std::uint8_t {  // Stored.
  kUnknown,
  kInteger,
  kFloat,
  kDouble,
  kDecimal,
  kBit,
  kYear,
  kDate,
  kTime,
  kDatetime,
  kTimestamp,
  kChar,
  kVarchar,
  kText,
  kEnum,
  kSet,
  kBinary,  // Of a fixed length.
  kBlob,
  kGeometry,
  kJson,
  kUuid,  // These two are MariaDB's. In a binlog they look like kBinary.
  kInet,
};

struct ColumnType {
  Kind kind = Kind::kUnknown;
  std::uint32_t length = 0;  // In bytes, characters, digits or bits.
  std::uint32_t scale = 0;   // The digits after the point.
  bool is_unsigned = false;
  std::vector<std::string> labels{};

  bool is_text() const { return kind >= Kind::kChar && kind <= Kind::kSet; }
  bool is_date() const { return kind == Kind::kDate || kind == Kind::kDatetime || kind == Kind::kTimestamp; }
  friend bool operator==(const ColumnType&, const ColumnType&) = default;
};

ValueType value_type_of(const ColumnType& type);
ColumnDefinition column_in_trail(const std::string& name, const ColumnType& type, std::size_t place);
std::string sql_type_of(const ColumnType& type);  // PostgreSQL's.

// MySQL has no id that outlasts a rebuild, and a snapshot has to come to the same one as the extract.
std::uint32_t id_of_table(const TableName& name);

}  // namespace redogate::mysql
