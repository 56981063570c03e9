// The system catalogs that the dictionary follows, and the fields of each that it keeps.
//
// A kept row is a row image of those fields. It means the same whether it came from SQL or from the WAL.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "extract/datum/tuple.h"
#include "extract/wal/ids.h"

namespace redogate::extract {

enum class Catalog : std::uint8_t { kClass, kAttribute, kType, kNamespace, kIndex, kInherits, kEnum, kRange };

inline constexpr std::array kCatalogs{Catalog::kClass, Catalog::kAttribute, Catalog::kType, Catalog::kNamespace,
                                      Catalog::kIndex, Catalog::kInherits,  Catalog::kEnum, Catalog::kRange};

inline constexpr Oid kFirstUserOid = 16384;

enum class FieldForm : std::uint8_t {
  kScalar,         // Its wire form.
  kIsSet,          // Whether it is not NULL.
  kColumnNumbers,  // An int2vector, as its text: "1 3".
  kMissingValue,   // A column's value in older rows: a MissingValueForm, and the value in that form.
};

// The WAL gives the stored array of one. SQL cannot, so it gives the element in one of the other forms.
enum class MissingValueForm : char { kStoredArray = 's', kCarried = 'c', kEnumOid = 'e' };

struct CatalogField {
  std::string_view name;
  FieldForm form = FieldForm::kScalar;
};

struct CatalogDescription {
  Oid oid;
  std::string_view name;
  std::span<const CatalogField> fields;
  bool two_key_fields;  // Else the first field alone identifies a row.
};

const CatalogDescription& describe(Catalog catalog);
std::optional<Catalog> catalog_with_oid(Oid oid);
Catalog read_catalog(ByteReader& reader);  // From the byte that our files have for it.

// Rows with the same first key field sort together, in the order of the second.
constexpr std::uint64_t row_key(Oid first, std::uint32_t second = 0) { return std::uint64_t{first} << 32 | second; }
std::uint64_t row_key(Catalog catalog, Bytes row);

// Typed views of kept rows. Their constructors throw Malformed.

struct ClassRow {
  explicit ClassRow(Bytes row);
  bool has_logged_rows() const { return persistence == 'p' && (kind == 'r' || kind == 't' || kind == 'm'); }
  // A catalog that is located through the relation map has filenode 0, and so has its next file, named by its OID.
  FileId file() const { return file_id(tablespace, filenode == 0 ? oid : filenode); }

  Oid oid, schema, filenode, tablespace, toast_table;
  Oid rewrite_of;  // Not 0 in the passing table that a rewrite fills.
  Bytes name;
  char kind, persistence, replica_identity;
  bool is_partition;
};

struct AttributeRow {
  explicit AttributeRow(Bytes row);

  Oid table, type;
  std::int16_t number;
  Bytes name;
  Storage storage;
  std::int32_t type_modifier;
  bool not_null, dropped, generated;
  std::optional<Bytes> missing_value;
};

struct NamedRow {  // Of pg_namespace.
  explicit NamedRow(Bytes row);

  Oid oid;
  Bytes name;
};

struct TypeRow {
  explicit TypeRow(Bytes row);

  Oid oid, element;
  Oid table;  // Has the fields of a composite.
  Oid base;   // Of a domain; else 0.
  std::int32_t base_modifier;
  Bytes name;
  Storage storage;
  char kind, delimiter;
  bool is_array;
};

struct EnumRow {
  explicit EnumRow(Bytes row);

  Oid oid;
  Bytes label;
};

struct RangeRow {
  explicit RangeRow(Bytes row);

  Oid range, multirange, bound;
};

struct IndexRow {
  explicit IndexRow(Bytes row);

  Oid table, index;
  bool can_identify_rows;  // Unique, valid, checked at once, and over plain columns of all rows.
  bool primary, replica_identity;
  std::vector<std::int16_t> key_columns;
};

struct InheritsRow {
  explicit InheritsRow(Bytes row);

  Oid child, parent;
};

}  // namespace redogate::extract
