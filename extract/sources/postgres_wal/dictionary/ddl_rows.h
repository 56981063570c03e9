// Typed views of the kept rows that only DDL needs. Their constructors throw Malformed.
#pragma once

#include "extract/sources/postgres_wal/dictionary/catalog_rows.h"

namespace redogate::extract {

// FormData_pg_constraint
struct ConstraintRow {
  static constexpr Catalog kCatalog = Catalog::kConstraint;
  explicit ConstraintRow(Bytes row);

  Oid table, oid, domain, parent, index, referenced_table;
  Bytes name, expression;
  char kind;                         // contype
  char on_update, on_delete, match;  // confupdtype, confdeltype, confmatchtype
  bool deferrable, deferred, validated, enforced, over_period, no_inherit, inherited;
  std::vector<std::int16_t> columns, referenced_columns, columns_set_on_delete;
  std::vector<Oid> exclusion_operators;
};

// FormData_pg_attrdef
struct DefaultRow {
  static constexpr Catalog kCatalog = Catalog::kDefault;
  explicit DefaultRow(Bytes row);

  std::int16_t column;
  Oid oid;
  Bytes expression;
};

// FormData_pg_partitioned_table
struct PartitionKeyRow {
  static constexpr Catalog kCatalog = Catalog::kPartitionKey;
  explicit PartitionKeyRow(Bytes row);

  char strategy;
  std::vector<std::int16_t> columns;  // 0 stands for the next expression.
  std::vector<Oid> operator_classes, collations;
  Bytes expressions;
};

// FormData_pg_opclass
struct OperatorClassRow {
  static constexpr Catalog kCatalog = Catalog::kOperatorClass;
  explicit OperatorClassRow(Bytes row);

  bool is_default;
};

// A trigger, policy or rule: FormData_pg_trigger, FormData_pg_policy or FormData_pg_rewrite.
struct AttachmentRow {
  explicit AttachmentRow(Bytes row);

  Oid oid;
  Bytes name;
  bool derived;  // The server made it, for a constraint or a partition.
};

// An object whose definition the trail still lacks. With `id` 0 it is not known which of that catalog.
struct OwedRow {
  enum Lack : std::uint8_t {
    kObject = 1,      // No target has it yet.
    kCode = 2,        // A target may have it with earlier code.
    kProperties = 4,  // A comment, an option or the like.
    kAccess = 8,      // The log did not show its owner and privileges.
    kContents = 16,   // It is a materialized view that was refreshed.
    kUnsure = 32,     // An earlier run may have written the definition before it crashed.
    kStoodIn = 64,    // Something has been written in its place.
  };

  static OwedRow of(Bytes row);
  std::string image() const;
  std::uint64_t key() const { return row_key(id, describe(catalog).oid); }

  Catalog catalog;
  Oid id = 0;
  Oid table = 0;  // Of a default. Other parts can be traced to theirs.
  unsigned lacks = 0;
};

}  // namespace redogate::extract
