// Stored values of every type, from a tuple to their text and to Debezium's JSON.
//
// An input has the number of a column of the table `sample`, a letter, and a value. After an s the value is as a tuple
// stores it, and after any other letter as a trail carries it.
#include "extract/datum/row_decoder.h"
#include "extract/dictionary/type_resolver.h"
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

}  // namespace

void read_value(Bytes input) {
  static const std::vector<Column> columns = resolve_columns();
  if (input.size() < 2) refuse("it names no column");
  const Column& column = columns[static_cast<std::uint8_t>(input[0]) % columns.size()];
  const Bytes value = input.substr(2);
  try {
    if (input[1] != 's') return present_value(column.definition, value);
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
