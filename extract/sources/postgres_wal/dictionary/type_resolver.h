// Works out from the dictionary how the values of a column are stored.
#pragma once

#include "extract/sources/postgres_wal/datum/stored_type.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

// It is right until the dictionary changes. All throw Malformed.
class TypeResolver {
 public:
  // For a slot's dictionary it also describes the types that it has no decoder for, unless values are to be printed.
  explicit TypeResolver(const Dictionary& dictionary, bool is_for_printing = false)
      : dictionary_{dictionary}, takes_any_type_{dictionary.serves_slot() && !is_for_printing} {}

  // Nothing if the column's type, or one inside it, has no decoder.
  std::optional<StoredColumn> stored_column(const AttributeRow& column) { return column_at(column, 1); }

  StoredTypePointer stored_type(Oid type) { return resolve(type, 1); }  // Null for the same reason.

  std::string describe_refusal(Oid type) const;  // Its name, and the limit if that is why the latest call gave nothing.
  std::string name_of(Oid type) const;           // As in SQL: int4[].
  // Its own, or else its domain's.
  std::int32_t modifier_of(const AttributeRow& column) const { return modifier_of(column.type, column.type_modifier); }

 private:
  std::int32_t modifier_of(Oid type, std::int32_t modifier) const;
  std::optional<StoredColumn> column_at(const AttributeRow& column, int level);
  StoredTypePointer resolve(Oid type, int level);
  bool describe_parts(const TypeRow& row, int level, StoredType& type);
  bool describe_fields(Oid table, int level, StoredType& type);

  const Dictionary& dictionary_;
  bool takes_any_type_;
  std::map<Oid, StoredTypePointer> resolved_;
  bool was_too_deep_ = false;
};

}  // namespace redogate::extract
