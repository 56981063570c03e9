#include "extract/sources/postgres_wal/dictionary/type_resolver.h"

#include <algorithm>

#include "extract/sources/postgres_wal/dictionary/missing_values.h"
#include "extract/sources/postgres_wal/dictionary/object_names.h"

namespace redogate::extract {
namespace {

constexpr int kDeepestType = 100;

bool holds_text(ValueType type) {
  using enum ValueType;
  return type == kText || type == kVarchar || type == kBpchar || type == kName || type == kJson || type == kJsonb;
}

}  // namespace

std::string TypeResolver::name_of(Oid type) const {
  const TypeRow row = dictionary_.type(type);
  return row.is_array ? display_name(dictionary_.type(row.element).name) + "[]" : display_name(row.name);
}

std::int32_t TypeResolver::modifier_of(Oid type, std::int32_t modifier) const {
  TypeRow row = dictionary_.type(type);
  for (int level = 0; modifier < 0 && row.base != 0 && level < kDeepestType; ++level) {
    modifier = row.base_modifier;
    row = dictionary_.type(row.base);
  }
  return modifier;
}

std::optional<StoredColumn> TypeResolver::column_at(const AttributeRow& column, int level) {
  StoredColumn stored{.storage = column.storage};
  if (column.dropped) return stored;
  stored.type = resolve(column.type, level);
  if (!stored.type) return std::nullopt;
  stored.name = column.name;
  stored.modifier = modifier_of(column);
  if (column.missing_value) stored.missing_value = carried_missing_value(*stored.type, *column.missing_value);
  return stored;
}

std::string TypeResolver::describe_refusal(Oid type) const {
  if (!was_too_deep_) return name_of(type);
  return name_of(type) + ", whose types lie within each other deeper than the limit of " + std::to_string(kDeepestType);
}

StoredTypePointer TypeResolver::resolve(Oid type, int level) {
  was_too_deep_ = level > kDeepestType;
  if (was_too_deep_) return nullptr;
  if (const auto known = resolved_.find(type); known != resolved_.end()) return known->second;
  const TypeRow row = dictionary_.type(type);
  if (row.base != 0) return resolve(row.base, level + 1);
  StoredType described{.oid = type, .storage = row.storage, .delimiter = row.delimiter};
  described.name = {row.schema == kSystemSchema ? "" : dictionary_.schema_name(row.schema), std::string{row.name}};
  if (row.kind == typtype::kBase && !row.is_array) {
    described.printer = find_scalar_printer(type, row.name, dictionary_.server());
    described.name_printer = find_name_printer(type, dictionary_);
  }
  if (is_value_type(type)) {
    described.carried_as = static_cast<ValueType>(type);
    if (holds_text(described.carried_as)) described.transcoder = dictionary_.transcoder();
  } else if (described.printer != nullptr) {
    described.kind = StoredType::Kind::kTextScalar;
    described.transcoder = dictionary_.transcoder();
  } else if (described.name_printer) {
    described.kind = StoredType::Kind::kNames;
  } else if (takes_any_type_ && row.kind == typtype::kBase && !row.is_array) {
    described.kind = StoredType::Kind::kTextScalar;
  } else if (!describe_parts(row, level + 1, described) || described.depth > kDeepestType) {
    was_too_deep_ |= described.depth > kDeepestType;
    return nullptr;
  }
  return resolved_[type] = std::make_shared<const StoredType>(std::move(described));
}

bool TypeResolver::describe_parts(const TypeRow& row, int level, StoredType& type) {
  using enum StoredType::Kind;
  const auto made_of = [&](StoredType::Kind kind, Oid element) {
    type.kind = kind;
    type.element = resolve(element, level);
    type.element_modifier = modifier_of(element, -1);
    if (type.element) type.depth = type.element->depth + 1;
    return type.element != nullptr;
  };
  switch (row.kind) {
    case typtype::kComposite: return describe_fields(row.table, level, type);
    case typtype::kRange: return made_of(kRange, dictionary_.range_of(row.oid).bound);
    case typtype::kMultirange: return made_of(kMultirange, dictionary_.range_of(row.oid).bound);
    case typtype::kEnum:
      type.kind = kEnum;
      for (const EnumRow& value : dictionary_.rows_of<EnumRow>(row.oid)) {
        type.labels.emplace(value.oid, value.label);
        type.labels_in_order.emplace(value.order, value.oid);
      }
      return true;
    default: return row.is_array && made_of(kArray, row.element);
  }
}

bool TypeResolver::describe_fields(Oid table, int level, StoredType& type) {
  type.kind = StoredType::Kind::kComposite;
  for (const AttributeRow& column : dictionary_.columns_of(table)) {
    auto field = column_at(column, level);
    if (!field) return false;
    if (field->type) type.depth = std::max(type.depth, field->type->depth + 1);
    type.fields.push_back(std::move(*field));
  }
  return true;
}

}  // namespace redogate::extract
