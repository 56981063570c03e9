// The system catalogs that the dictionary follows, and the fields of each that it keeps.
//
// A kept row is a row image of those fields. It means the same whether it came from SQL or from the WAL.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "common/base/byte_reader.h"
#include "common/change/row_image.h"
#include "extract/sources/postgres_wal/wal/ids.h"

namespace redogate::extract {

// Stored by number: add at the end only.
enum class Catalog : std::uint8_t {
  kClass,
  kAttribute,
  kType,
  kNamespace,
  kIndex,
  kInherits,
  kEnum,
  kRange,
  kConstraint,
  kDefault,
  kSequence,
  kDependency,
  kPartitionKey,
  kTrigger,
  kPolicy,
  kRule,
  kExtension,
  kFunction,
  kOperator,
  kOperatorClass,
  kAccessMethod,
  kCollation,
  kTextSearchConfiguration,
  kTextSearchDictionary,
  kRole,
  kLargeObject,
  kLargeObjectPage,
  kOperatorFamily,
  kCast,
  kConversion,
  kStatistics,
  kTextSearchParser,
  kTextSearchTemplate,
  kForeignDataWrapper,
  kForeignServer,
  kUserMapping,
  kEventTrigger,
  kLanguage,
  kTransform,
  kDefaultPrivileges,
  kComment,
  kSecurityLabel,
  kFamilyOperator,
  kFamilyFunction,
  kTextSearchMapping,
  kForeignTable,
  kOwed,  // No catalog of the server's: the definitions that the trail still lacks. See ddl/owed.h.
};

inline constexpr auto kCatalogs = [] {
  std::array<Catalog, static_cast<std::size_t>(Catalog::kOwed) + 1> all{};
  for (std::size_t index = 0; index < all.size(); ++index) all[index] = static_cast<Catalog>(index);
  return all;
}();

// These hold users' data. Their changes are followed, and their rows are not kept.
constexpr bool holds_large_objects(Catalog catalog) {
  return catalog == Catalog::kLargeObject || catalog == Catalog::kLargeObjectPage;
}

// A row of these says only that some object has changed, and is not kept.
constexpr bool only_points_at_objects(Catalog catalog) {
  return catalog >= Catalog::kComment && catalog != Catalog::kOwed;
}

// Decoding needs none of these. Release 0.1.0 did not follow them, so its checkpoints lack their rows, files and pages.
constexpr bool is_only_for_ddl(Catalog catalog) { return catalog >= Catalog::kOperatorFamily; }

inline constexpr Oid kClassReference = 2205;  // regclass
inline constexpr Oid kSystemSchema = 11;      // pg_catalog

// Two facts about the database's locale are kept as made-up rows of pg_collation, under OIDs that no collation has.
inline constexpr Oid kDatabaseCollation = 0;  // The row's name is what kDefaultCollationSql returned.
inline constexpr Oid kOtherCurrency = 1;      // The row exists if money has other than two decimal places.

enum class FieldForm : std::uint8_t {
  kScalar,        // Its wire form.
  kNumbers,       // An array or vector of integers or OIDs, as text: "1 3".
  kTree,          // The text of a node tree; kTreeOutOfLine if the row only points to it.
  kMissingValue,  // A column's value in older rows: a MissingValueForm, and the value in that form.
};

inline constexpr std::string_view kTreeOutOfLine = "?";  // Also for a field that is only from the log.

// Begins a list of privileges that a query has given: grantee, grantor, privilege and t or f, with blanks between.
inline constexpr char kListedPrivileges = '=';

// Two fields are not as their catalog has them. "xmin" is the transaction that wrote the row, or 0 if that is not
// known. Of a function's body only digest_of_body() is kept.

FieldForm form_of_field(Oid type);

// pg_attribute.attmissingval is an array of one element. The WAL gives that array as stored. A query cannot, so ADD
// EXTRACT keeps the element as the trail carries it, or an enum by its OID.
enum class MissingValueForm : char { kStoredArray = 's', kCarried = 'c', kEnumOid = 'e' };

struct CatalogField {
  std::string_view name;
  bool optional;       // Some versions of the server lack it. It is NULL then.
  bool only_from_log;  // ADD EXTRACT does not copy it: a row ends before it, until the log has shown that row.
};

struct CatalogDescription {
  Oid oid;
  std::string_view name;
  bool two_key_fields;          // Else the first field alone identifies a row.
  std::string_view field_list;  // With blanks between them. A ? is behind each that is optional, and a | before those
                                // that are only from the log.

  const std::vector<CatalogField>& fields() const;
};

const CatalogDescription& describe(Catalog catalog);
std::optional<Catalog> catalog_with_oid(Oid oid);
Catalog read_catalog(ByteReader& reader);  // From the byte that our files have for it.

// Rows with the same first key field sort together, in the order of the second.
constexpr std::uint64_t row_key(Oid first, std::uint32_t second = 0) { return std::uint64_t{first} << 32 | second; }
constexpr Oid first_of_key(std::uint64_t key) { return static_cast<Oid>(key >> 32); }
std::uint64_t row_key(Catalog catalog, Bytes row);

bool is_worth_keeping(Catalog catalog, Bytes row);

// By PostgreSQL's name for it. It is not known() if the row ends before it, or the catalog has no such field.
Value field_of(Catalog catalog, Bytes row, std::string_view name);
Oid number_in_field(Catalog catalog, Bytes row, std::string_view name);  // 0 if it is NULL or not known.
bool has_all_fields(Catalog catalog, Bytes row);
std::string with_remaining_fields(Bytes row, Bytes whole_row);

}  // namespace redogate::extract
