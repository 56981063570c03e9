// Typed views of the kept rows that decoding needs. Their constructors throw Malformed.
// catalogs.cpp lists each catalog's columns under PostgreSQL's names, in the order in which the constructors read them.
#pragma once

#include "extract/sources/postgres_wal/datum/tuple.h"
#include "extract/sources/postgres_wal/dictionary/catalog_codes.h"
#include "extract/sources/postgres_wal/dictionary/catalogs.h"

namespace redogate::extract {

// FormData_pg_class
struct ClassRow {
  static constexpr Catalog kCatalog = Catalog::kClass;
  explicit ClassRow(Bytes row);
  bool has_logged_rows() const {
    return persistence == relpersistence::kPermanent &&
           (kind == relkind::kTable || kind == relkind::kToast || kind == relkind::kMaterializedView);
  }
  // A catalog that is located through the relation map has filenode 0, and so has its next file, named by its OID.
  FileId file() const { return file_id(tablespace, filenode == 0 ? oid : filenode); }

  Oid oid, schema, filenode, tablespace, toast_table;
  Oid rewrite_of;  // relrewrite: in the transient table that a rewrite fills, the table that it will replace.
  Oid row_type, of_type, access_method;
  Bytes name, partition_bound;
  char kind;              // relkind
  char persistence;       // relpersistence
  char replica_identity;  // relreplident
  bool is_partition, row_security;
};

// FormData_pg_attribute
struct AttributeRow {
  static constexpr Catalog kCatalog = Catalog::kAttribute;
  explicit AttributeRow(Bytes row);
  bool is_virtual() const {
    return generated == attgenerated::kVirtual;
  }  // Computed when it is read, so the log has no values.

  Oid table, type, collation;
  std::int16_t number;
  Bytes name;
  Storage storage;
  std::int32_t type_modifier;
  bool not_null, dropped, local, inherited;
  char generated;                      // attgenerated; 0 for none.
  char identity;                       // attidentity; 0 for none.
  std::optional<Bytes> missing_value;  // attmissingval: what rows older than the column hold.
};

// Of any catalog whose rows begin with an OID, a name and perhaps a schema.
struct NamedRow {
  explicit NamedRow(Bytes row);

  Oid oid, schema;
  Bytes name;
};

// FormData_pg_type
struct TypeRow {
  static constexpr Catalog kCatalog = Catalog::kType;
  explicit TypeRow(Bytes row);

  Oid oid, schema, element, collation;
  Oid table;  // Has the fields of a composite.
  Oid base;   // Of a domain; else 0.
  std::int32_t base_modifier;
  Bytes name, default_value;
  Storage storage;
  char kind;  // typtype
  char delimiter;
  bool is_array, not_null;
};

// FormData_pg_enum
struct EnumRow {
  static constexpr Catalog kCatalog = Catalog::kEnum;
  explicit EnumRow(Bytes row);

  Oid oid;
  Bytes label;
  float order;
};

// FormData_pg_range
struct RangeRow {
  static constexpr Catalog kCatalog = Catalog::kRange;
  explicit RangeRow(Bytes row);

  Oid range, multirange, bound, operator_class, collation, canonical_function;
};

// FormData_pg_index
struct IndexRow {
  static constexpr Catalog kCatalog = Catalog::kIndex;
  explicit IndexRow(Bytes row);
  bool can_identify_rows() const { return unique && immediate && valid && expressions.empty() && predicate.empty(); }

  Oid table, index;
  bool unique, immediate, valid, primary, replica_identity, nulls_not_distinct;
  std::vector<std::int16_t> key_columns, included_columns;  // 0 stands for the next expression.
  std::vector<Oid> operator_classes, collations;
  std::vector<std::int16_t> options;
  Bytes expressions, predicate;
};

// FormData_pg_inherits
struct InheritsRow {
  static constexpr Catalog kCatalog = Catalog::kInherits;
  explicit InheritsRow(Bytes row);

  Oid child, parent;
  std::int32_t order;
};

// FormData_pg_proc
struct FunctionRow {
  static constexpr Catalog kCatalog = Catalog::kFunction;
  explicit FunctionRow(Bytes row);

  Oid oid, schema;
  Bytes name;
  bool immutable;
  std::vector<Oid> arguments;
};

// FormData_pg_operator
struct OperatorRow {
  static constexpr Catalog kCatalog = Catalog::kOperator;
  explicit OperatorRow(Bytes row);

  Oid oid, schema, left, right;
  Bytes name;
};

// FormData_pg_depend
struct DependencyRow {
  static constexpr Catalog kCatalog = Catalog::kDependency;
  explicit DependencyRow(Bytes row);
  bool is_on_column() const;        // As a sequence's is on the column that owns it.
  bool is_part_of_another() const;  // A member of an extension, or a function or cast that came with a range type.

  Oid object, referenced, catalog, referenced_catalog;
  std::int16_t column;
  char kind;  // deptype: kInternal for the sequence of an identity column.
};

// FormData_pg_sequence
struct SequenceRow {
  static constexpr Catalog kCatalog = Catalog::kSequence;
  explicit SequenceRow(Bytes row);

  Oid type;
  std::int64_t start, increment, least, most, cache;
  bool cycles;
};

}  // namespace redogate::extract
