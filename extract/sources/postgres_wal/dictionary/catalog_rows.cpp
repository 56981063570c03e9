#include "extract/sources/postgres_wal/dictionary/catalog_rows.h"

#include "extract/sources/postgres_wal/dictionary/field_reader.h"

namespace redogate::extract {
namespace {

std::uint8_t alignment_of(char code) {
  switch (code) {
    case 'c': return 1;  // TYPALIGN_CHAR
    case 's': return 2;  // TYPALIGN_SHORT
    case 'i': return 4;  // TYPALIGN_INT
    case 'd': return 8;  // TYPALIGN_DOUBLE
    default: throw Malformed{"a column has an unknown alignment"};
  }
}

}  // namespace

ClassRow::ClassRow(Bytes row) {
  FieldReader fields{row};
  oid = fields.oid();
  name = fields.text();
  for (Oid* field : {&schema, &filenode, &tablespace, &toast_table, &rewrite_of, &row_type, &of_type, &access_method})
    *field = fields.oid();
  for (char* field : {&kind, &persistence, &replica_identity}) *field = fields.letter();
  is_partition = fields.flag();
  row_security = fields.flag();
  partition_bound = fields.text();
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
  collation = fields.oid();
  not_null = fields.flag();
  dropped = fields.flag();
  generated = fields.letter();
  identity = fields.letter();
  local = fields.flag();
  inherited = fields.number<int>() > 0;
  const bool has_missing = fields.flag();
  if (const Value missing = fields.value(); has_missing && missing.present()) missing_value = missing.bytes;
}

NamedRow::NamedRow(Bytes row) {
  FieldReader fields{row};
  oid = fields.oid();
  name = fields.text();
  schema = fields.oid();
}

TypeRow::TypeRow(Bytes row) {
  constexpr Oid kInt2Vector = 22;
  constexpr Oid kOidVector = 30;
  constexpr char kArrayCategory = 'A';  // TYPCATEGORY_ARRAY
  FieldReader fields{row};
  oid = fields.oid();
  name = fields.text();
  schema = fields.oid();
  kind = fields.letter();
  const char category = fields.letter();
  storage.length = fields.number<std::int16_t>();
  storage.alignment = alignment_of(fields.letter());
  delimiter = fields.letter();
  for (Oid* field : {&element, &table, &base}) *field = fields.oid();
  base_modifier = fields.number<std::int32_t>();
  collation = fields.oid();
  not_null = fields.flag();
  default_value = fields.text();
  // The two vectors are stored as arrays, but have a text of their own.
  is_array = kind == typtype::kBase && category == kArrayCategory && element != 0 &&
             storage.length == kVariableLength && oid != kInt2Vector && oid != kOidVector;
}

EnumRow::EnumRow(Bytes row) {
  FieldReader fields{row};
  fields.value();
  oid = fields.oid();
  label = fields.text();
  order = std::bit_cast<float>(fields.number<std::uint32_t>());
}

RangeRow::RangeRow(Bytes row) {
  FieldReader fields{row};
  for (Oid* field : {&range, &multirange, &bound, &operator_class, &collation, &canonical_function})
    *field = fields.oid();
}

IndexRow::IndexRow(Bytes row) {
  FieldReader fields{row};
  table = fields.oid();
  index = fields.oid();
  for (bool* field : {&unique, &immediate, &valid}) *field = fields.flag();
  valid &= fields.flag();  // indislive
  for (bool* field : {&primary, &replica_identity, &nulls_not_distinct}) *field = fields.flag();
  const auto key_size = fields.number<std::uint16_t>();
  key_columns = fields.numbers<std::int16_t>();
  operator_classes = fields.numbers<Oid>();
  collations = fields.numbers<Oid>();
  options = fields.numbers<std::int16_t>();
  if (key_columns.size() < key_size) throw Malformed{"an index lacks a column"};
  included_columns.assign(key_columns.begin() + key_size, key_columns.end());
  key_columns.resize(key_size);
  expressions = fields.text();
  predicate = fields.text();
}

InheritsRow::InheritsRow(Bytes row) {
  FieldReader fields{row};
  child = fields.oid();
  parent = fields.oid();
  order = fields.number<std::int32_t>();
}

FunctionRow::FunctionRow(Bytes row) {
  FieldReader fields{row};
  oid = fields.oid();
  name = fields.text();
  schema = fields.oid();
  immutable = fields.letter() == 'i';  // PROVOLATILE_IMMUTABLE
  arguments = fields.numbers<Oid>();
}

OperatorRow::OperatorRow(Bytes row) {
  FieldReader fields{row};
  oid = fields.oid();
  name = fields.text();
  for (Oid* field : {&schema, &left, &right}) *field = fields.oid();
}

DependencyRow::DependencyRow(Bytes row) {
  FieldReader fields{row};
  for (Oid* field : {&object, &referenced, &catalog, &referenced_catalog}) *field = fields.oid();
  column = fields.number<std::int16_t>();
  kind = fields.letter();
}

bool DependencyRow::is_on_column() const {
  const Oid classes = describe(Catalog::kClass).oid;
  return catalog == classes && referenced_catalog == classes && column > 0 &&
         (kind == deptype::kAuto || kind == deptype::kInternal);
}

bool DependencyRow::is_part_of_another() const {
  return kind == deptype::kExtension || (kind == deptype::kInternal && (catalog == describe(Catalog::kFunction).oid ||
                                                                        catalog == describe(Catalog::kCast).oid));
}

SequenceRow::SequenceRow(Bytes row) {
  FieldReader fields{row};
  fields.value();
  type = fields.oid();
  for (std::int64_t* field : {&start, &increment, &least, &most, &cache}) *field = fields.number<std::int64_t>();
  cycles = fields.flag();
}

}  // namespace redogate::extract
