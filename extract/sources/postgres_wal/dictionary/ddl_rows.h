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

}  // namespace redogate::extract
