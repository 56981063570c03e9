#include "extract/dictionary/catalogs.h"

#include <charconv>

#include "common/change/row_image.h"

namespace redogate::extract {
namespace {

using enum FieldForm;

// Each list is in the order in which its row's constructor, below, reads.
constexpr auto kClassFields = std::to_array<CatalogField>({{"oid"},
                                                           {"relname"},
                                                           {"relnamespace"},
                                                           {"relfilenode"},
                                                           {"reltablespace"},
                                                           {"reltoastrelid"},
                                                           {"relrewrite"},
                                                           {"relkind"},
                                                           {"relpersistence"},
                                                           {"relreplident"},
                                                           {"relispartition"}});
constexpr auto kAttributeFields = std::to_array<CatalogField>({{"attrelid"},
                                                               {"attnum"},
                                                               {"attname"},
                                                               {"atttypid"},
                                                               {"atttypmod"},
                                                               {"attlen"},
                                                               {"attalign"},
                                                               {"attnotnull"},
                                                               {"attisdropped"},
                                                               {"attgenerated"},
                                                               {"atthasmissing"},
                                                               {"attmissingval", kMissingValue}});
constexpr auto kTypeFields = std::to_array<CatalogField>({{"oid"},
                                                          {"typname"},
                                                          {"typtype"},
                                                          {"typcategory"},
                                                          {"typlen"},
                                                          {"typalign"},
                                                          {"typdelim"},
                                                          {"typelem"},
                                                          {"typrelid"},
                                                          {"typbasetype"},
                                                          {"typtypmod"}});
constexpr auto kEnumFields = std::to_array<CatalogField>({{"enumtypid"}, {"oid"}, {"enumlabel"}});
constexpr auto kRangeFields = std::to_array<CatalogField>({{"rngtypid"}, {"rngmultitypid"}, {"rngsubtype"}});
constexpr auto kNamespaceFields = std::to_array<CatalogField>({{"oid"}, {"nspname"}});
constexpr auto kIndexFields = std::to_array<CatalogField>({{"indrelid"},
                                                           {"indexrelid"},
                                                           {"indisunique"},
                                                           {"indimmediate"},
                                                           {"indisvalid"},
                                                           {"indislive"},
                                                           {"indpred", kIsSet},
                                                           {"indexprs", kIsSet},
                                                           {"indisprimary"},
                                                           {"indisreplident"},
                                                           {"indnkeyatts"},
                                                           {"indkey", kColumnNumbers}});
constexpr auto kInheritsFields = std::to_array<CatalogField>({{"inhrelid"}, {"inhseqno"}, {"inhparent"}});

constexpr std::array<CatalogDescription, kCatalogs.size()> kDescriptions{{
    {1259, "pg_class", kClassFields, false},
    {1249, "pg_attribute", kAttributeFields, true},
    {1247, "pg_type", kTypeFields, false},
    {2615, "pg_namespace", kNamespaceFields, false},
    {2610, "pg_index", kIndexFields, true},
    {2611, "pg_inherits", kInheritsFields, true},
    {3501, "pg_enum", kEnumFields, true},
    {3541, "pg_range", kRangeFields, false},
}};

class FieldReader {
 public:
  explicit FieldReader(Bytes row) : values_{row} {}

  Value value() { return values_.next(); }
  Bytes text() { return value().bytes; }
  template <std::integral T>
  T number() {
    return ByteReader{text()}.read_big_endian<T>("a catalog's field");
  }
  Oid oid() { return number<Oid>(); }
  char letter() { return number<char>(); }
  bool flag() { return letter() != 0; }

 private:
  ImageReader values_;
};

std::uint8_t alignment_of(char code) {
  switch (code) {
    case 'c': return 1;
    case 's': return 2;
    case 'i': return 4;
    case 'd': return 8;
    default: throw Malformed{"a column has an unknown alignment"};
  }
}

}  // namespace

const CatalogDescription& describe(Catalog catalog) { return kDescriptions.at(static_cast<std::size_t>(catalog)); }

std::optional<Catalog> catalog_with_oid(Oid oid) {
  for (const Catalog catalog : kCatalogs) {
    if (describe(catalog).oid == oid) return catalog;
  }
  return std::nullopt;
}

Catalog read_catalog(ByteReader& reader) {
  const auto index = reader.read<std::uint8_t>("a catalog");
  if (index >= kCatalogs.size()) throw Malformed{"a catalog is unknown"};
  return kCatalogs[index];
}

std::uint64_t row_key(Catalog catalog, Bytes row) {
  FieldReader fields{row};
  const Oid first = fields.oid();
  std::uint32_t second = 0;
  if (describe(catalog).two_key_fields) {
    for (const char byte : fields.text()) second = second << 8 | static_cast<std::uint8_t>(byte);
  }
  return row_key(first, second);
}

ClassRow::ClassRow(Bytes row) {
  FieldReader fields{row};
  oid = fields.oid();
  name = fields.text();
  schema = fields.oid();
  filenode = fields.oid();
  tablespace = fields.oid();
  toast_table = fields.oid();
  rewrite_of = fields.oid();
  kind = fields.letter();
  persistence = fields.letter();
  replica_identity = fields.letter();
  is_partition = fields.flag();
}

AttributeRow::AttributeRow(Bytes row) {
  FieldReader fields{row};
  table = fields.oid();
  number = fields.number<std::int16_t>();
  name = fields.text();
  type = fields.oid();
  type_modifier = fields.number<std::int32_t>();
  storage.length = fields.number<std::int16_t>();
  storage.alignment = alignment_of(fields.letter());
  not_null = fields.flag();
  dropped = fields.flag();
  generated = fields.flag();
  const bool has_missing = fields.flag();
  if (const Value missing = fields.value(); has_missing && missing.present()) missing_value = missing.bytes;
}

NamedRow::NamedRow(Bytes row) {
  FieldReader fields{row};
  oid = fields.oid();
  name = fields.text();
}

TypeRow::TypeRow(Bytes row) {
  constexpr Oid kInt2Vector = 22;
  constexpr Oid kOidVector = 30;
  FieldReader fields{row};
  oid = fields.oid();
  name = fields.text();
  kind = fields.letter();
  const char category = fields.letter();
  storage.length = fields.number<std::int16_t>();
  storage.alignment = alignment_of(fields.letter());
  delimiter = fields.letter();
  element = fields.oid();
  table = fields.oid();
  base = fields.oid();
  base_modifier = fields.number<std::int32_t>();
  // The two vectors are stored as arrays, but have a text of their own.
  is_array = kind == 'b' && category == 'A' && element != 0 && storage.length == kVariableLength &&
             oid != kInt2Vector && oid != kOidVector;
}

EnumRow::EnumRow(Bytes row) {
  FieldReader fields{row};
  fields.value();
  oid = fields.oid();
  label = fields.text();
}

RangeRow::RangeRow(Bytes row) {
  FieldReader fields{row};
  range = fields.oid();
  multirange = fields.oid();
  bound = fields.oid();
}

IndexRow::IndexRow(Bytes row) {
  FieldReader fields{row};
  table = fields.oid();
  index = fields.oid();
  can_identify_rows = true;
  for (const bool needed : {true, true, true, true, false, false}) can_identify_rows &= fields.flag() == needed;
  primary = fields.flag();
  replica_identity = fields.flag();
  key_columns.resize(fields.number<std::uint16_t>());  // INCLUDE columns follow them.
  Bytes numbers = fields.text();
  for (std::int16_t& column : key_columns) {
    const auto [end, error] = std::from_chars(numbers.begin(), numbers.end(), column);
    if (error != std::errc{}) throw Malformed{"an index lacks a column"};
    numbers = {end == numbers.end() ? end : end + 1, numbers.end()};
  }
}

InheritsRow::InheritsRow(Bytes row) {
  FieldReader fields{row};
  child = fields.oid();
  fields.value();
  parent = fields.oid();
}

}  // namespace redogate::extract
