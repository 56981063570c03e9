// Stored values of every type, from a tuple to their text and to Debezium's JSON.
//
// An input has the number of a column of the table `sample`, a letter, and a value. After an s the value is as a tuple
// stores it, and after any other letter as a trail carries it.
#include "common/change/nested_text.h"
#include "extract/sources/postgres_wal/datum/row_decoder.h"
#include "extract/sources/postgres_wal/datum/shape.h"
#include "extract/sources/postgres_wal/datum/text_search.h"
#include "extract/sources/postgres_wal/dictionary/type_resolver.h"
#include "tests/fuzz/consumers.h"
#include "tests/fuzz/source.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {
namespace {

using namespace extract;

struct Column {
  StoredColumn stored;
  ColumnDefinition definition;
};

std::vector<Column> resolve_columns() {
  TypeResolver types{Source::recorded().dictionary};
  std::vector<Column> columns;
  for (const AttributeRow& column : Source::recorded().sample_columns()) {
    const StoredColumn stored = types.stored_column(column).value();
    columns.push_back({stored, {"v", stored.type->carried_as, types.name_of(column.type), types.modifier_of(column)}});
  }
  return columns;
}

// As a target takes a value apart, and as a first copy regroups a tsquery: its text, a NUL, and its wire form.
void take_apart(const StoredType& type, Bytes carried) {
  if (const std::size_t end = carried.find('\0'); type.name.table == "tsquery" && end != Bytes::npos)
    regrouped_tsquery(carried.substr(0, end), carried.substr(end + 1));
  const TypeShape shape = shape_of(type);
  if (!has_parts(shape.back())) return;
  const NestedText value{shape, shape.back(), carried};
  expect(NestedText{shape, shape.back(), value.text()}.parts == value.parts, "parts read back as they were printed");
}

}  // namespace

void read_value(Bytes input) {
  static const std::vector<Column> columns = resolve_columns();
  if (input.size() < 2) refuse("it names no column");
  const Column& column = columns[static_cast<std::uint8_t>(input[0]) % columns.size()];
  const Bytes value = input.substr(2);
  try {
    if (input[1] != 's') {
      present_value(column.definition, value);
      return take_apart(*column.stored.type, value);
    }
    // With no room to spare, so that a read past the value's end is seen.
    std::vector<char> tuple{1, 0, 0, 0, 24, 0};
    tuple.reserve(tuple.size() + value.size());
    tuple.insert(tuple.end(), value.begin(), value.end());
    RowDecoder decoder;
    const Bytes image = decoder.inserted_image({&column.stored, 1}, {tuple.data(), tuple.size()});
    present_value(column.definition, ImageReader{image}.next().bytes);
  } catch (const Malformed& malformed) {
    refuse(malformed.what());
  }
}

}  // namespace redogate::fuzz
