#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"

#include "extract/sources/postgres_wal/dictionary/field_reader.h"

namespace redogate::extract {

ConstraintRow::ConstraintRow(Bytes row) {
  FieldReader fields{row};
  table = fields.oid();
  oid = fields.oid();
  name = fields.text();
  domain = fields.oid();
  kind = fields.letter();
  for (bool* field : {&deferrable, &deferred, &validated}) *field = fields.flag();
  enforced = !fields.text().starts_with('\0');  // True also if it is NULL, as before version 18.
  over_period = fields.flag();
  no_inherit = fields.flag();
  inherited = fields.number<int>() > 0;
  for (Oid* field : {&parent, &index, &referenced_table}) *field = fields.oid();
  for (char* field : {&on_update, &on_delete, &match}) *field = fields.letter();
  for (auto* field : {&columns, &referenced_columns, &columns_set_on_delete}) *field = fields.numbers<std::int16_t>();
  exclusion_operators = fields.numbers<Oid>();
  expression = fields.text();
}

DefaultRow::DefaultRow(Bytes row) {
  FieldReader fields{row};
  fields.value();
  column = fields.number<std::int16_t>();
  oid = fields.oid();
  expression = fields.text();
}

PartitionKeyRow::PartitionKeyRow(Bytes row) {
  FieldReader fields{row};
  fields.value();
  strategy = fields.letter();
  columns = fields.numbers<std::int16_t>();
  operator_classes = fields.numbers<Oid>();
  collations = fields.numbers<Oid>();
  expressions = fields.text();
}

OperatorClassRow::OperatorClassRow(Bytes row) {
  FieldReader fields{row};
  for (int skipped = 0; skipped < 3; ++skipped) fields.value();  // oid, opcname, opcnamespace
  is_default = fields.flag();
}

AttachmentRow::AttachmentRow(Bytes row) {
  FieldReader fields{row};
  fields.value();
  oid = fields.oid();
  name = fields.text();
  const bool internal = fields.flag();
  derived = fields.oid() != 0 || internal;
}

OwedRow OwedRow::of(Bytes row) {
  FieldReader fields{row};
  const Oid id = fields.oid();
  const auto catalog = catalog_with_oid(fields.oid());
  if (!catalog) throw Malformed{"a definition is owed of an unknown catalog"};
  return {*catalog, id, fields.oid(), fields.number<unsigned>()};
}

std::string OwedRow::image() const {
  ByteBuffer row;
  for (const std::uint32_t number : {id, describe(catalog).oid, table, lacks}) {
    ByteBuffer wire;
    wire.put_big_endian(number);
    put_value(row, Value::of(wire.view()));
  }
  return std::string{row.view()};
}

}  // namespace redogate::extract
