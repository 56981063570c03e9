#include "extract/dictionary/catalog_layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/change/row_image.h"
#include "extract/datum/wire_form.h"

namespace redogate::extract {
namespace {

// In an array of one dimension with no NULLs, counted from the end of its variable-length header.
constexpr std::size_t kElementCountOffset = 12;
constexpr std::size_t kElementsOffset = 20;

std::string column_numbers(Bytes array) {
  ByteReader elements{bytes_from(array, kElementsOffset, "an index's columns")};
  std::string text;
  for (auto left = read_at<std::uint32_t>(array, kElementCountOffset, "an index's columns"); left > 0; --left) {
    text.append(text.empty() ? "" : " ").append(std::to_string(elements.read<std::int16_t>("an index's column")));
  }
  return text;
}

}  // namespace

CatalogLayout::CatalogLayout(Catalog catalog, const Dictionary& dictionary) {
  const std::vector<AttributeRow> columns = dictionary.columns_of(describe(catalog).oid);
  for (const AttributeRow& column : columns) columns_.push_back(column.storage);
  for (const CatalogField& field : describe(catalog).fields) {
    const auto column = std::ranges::find(columns, field.name, &AttributeRow::name);
    if (column == columns.end())
      throw Malformed{fmt::format("{} has no column {}", describe(catalog).name, field.name)};
    fields_.push_back({field.form, static_cast<std::size_t>(column - columns.begin()), column->type});
  }
}

Bytes CatalogLayout::row_of(Bytes tuple) {
  TupleReader reader{tuple};
  stored_.clear();
  for (const Storage storage : columns_) stored_.push_back(reader.done() ? Bytes{} : reader.next(storage));
  row_.clear();
  for (const Field& field : fields_) put_field(field, stored_[field.column]);
  return row_.view();
}

void CatalogLayout::put_field(const Field& field, Bytes stored) {
  if (field.form == FieldForm::kIsSet) return put_value(row_, Value::of({stored.empty() ? "\0" : "\1", 1}));
  if (stored.empty()) return put_state(row_, ValueState::kNull);
  if (field.form == FieldForm::kScalar) return put_wire_value(static_cast<ValueType>(field.type), stored, row_);
  const auto array = toast_.content(stored);
  if (!array) throw Malformed{"a catalog's array is stored out of line"};
  if (field.form == FieldForm::kMissingValue)
    return put_value(row_, Value::of(static_cast<char>(MissingValueForm::kStoredArray) + std::string{*array}));
  put_value(row_, Value::of(column_numbers(*array)));
}

}  // namespace redogate::extract
