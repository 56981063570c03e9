#include "common/change/table_definition.h"

#include <algorithm>

#include "common/base/text.h"

namespace redogate {

bool is_value_type(std::uint32_t oid) {
  switch (static_cast<ValueType>(oid)) {
    using enum ValueType;
    case kBool:
    case kBytea:
    case kChar:
    case kName:
    case kInt8:
    case kInt2:
    case kInt4:
    case kText:
    case kOid:
    case kJson:
    case kFloat4:
    case kFloat8:
    case kBpchar:
    case kVarchar:
    case kOutputText:
    case kDate:
    case kTime:
    case kTimestamp:
    case kTimestampTz:
    case kInterval:
    case kTimeTz:
    case kNumeric:
    case kUuid:
    case kJsonb: return true;
  }
  return false;
}

std::string display_name(std::string_view name) {
  const auto plain = [](char c) { return (c >= 'a' && c <= 'z') || is_digit(c) || c == '_'; };
  const bool bare = !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, plain);
  return bare ? std::string{name} : enclose(name, '"');
}

std::string to_string(const TableName& name) {
  return name.schema.empty() ? display_name(name.table) : display_name(name.schema) + '.' + display_name(name.table);
}

bool TableDefinition::has_key() const { return std::ranges::any_of(columns, &ColumnDefinition::key); }

}  // namespace redogate
