#include "extract/sources/postgres_wal/dictionary/missing_values.h"

#include <algorithm>

#include "common/change/nested_text.h"
#include "common/change/row_image.h"
#include "extract/sources/postgres_wal/datum/output_text.h"
#include "extract/sources/postgres_wal/datum/shape.h"
#include "extract/sources/postgres_wal/dictionary/type_resolver.h"

namespace redogate::extract {
namespace {

constexpr char kPinned = 'p';  // Beside the values of MissingValueForm.

// Each label's text begins with one of these. A label that was renamed before it could be pinned stays as it was.
constexpr char kByOid = '#';
constexpr char kByText = '=';

bool can_change(const StoredType& type) {
  return type.kind == StoredType::Kind::kEnum || type.kind == StoredType::Kind::kComposite ||
         (type.element && can_change(*type.element));
}

NestedText parts_of(const StoredType& type, std::string_view text) {
  return {kind_of(type), text, type.element ? type.element->delimiter : ','};
}

std::string pinned(const StoredType& type, const std::string& text) {
  if (!can_change(type)) return text;
  if (type.kind == StoredType::Kind::kEnum) {
    const auto found = std::ranges::find_if(type.labels, [&](const auto& label) { return label.second == text; });
    return found == type.labels.end() ? kByText + text : kByOid + std::to_string(found->first);
  }
  NestedText value = parts_of(type, text);
  for (std::size_t place = 0; place < value.parts.size(); ++place) {
    if (!type.element && place >= type.fields.size()) break;
    const StoredTypePointer& part = type.element ? type.element : type.fields[place].type;
    if (!part) value.parts.emplace(value.parts.begin() + static_cast<std::ptrdiff_t>(place));
    if (NestedText::Part& own = value.parts[place]) own = pinned(*part, *own);
  }
  return value.text();
}

std::string unpinned(const StoredType& type, const std::string& text) {
  if (!can_change(type)) return text;
  if (type.kind == StoredType::Kind::kEnum) {
    if (text.starts_with(kByText)) return text.substr(1);
    for (const auto& [oid, label] : type.labels) {
      if (text == kByOid + std::to_string(oid)) return label;
    }
    throw Malformed{"a column's value for older rows has an unknown label"};
  }
  NestedText value = parts_of(type, text);
  if (!type.element) value.parts.resize(type.fields.size());
  std::vector<NestedText::Part> kept;
  for (std::size_t place = 0; place < value.parts.size(); ++place) {
    const StoredTypePointer& part = type.element ? type.element : type.fields[place].type;
    const NestedText::Part& own = value.parts[place];
    if (part) kept.push_back(own ? NestedText::Part{unpinned(*part, *own)} : std::nullopt);
  }
  value.parts = std::move(kept);
  return value.text();
}

std::string with_missing_value(Bytes row, Bytes present, Bytes replacement) {
  ByteBuffer image;
  ImageReader values{row};
  for (std::size_t left = describe(Catalog::kAttribute).fields().size(); left > 0; --left) {
    const Value value = values.next();
    put_value(image, value.bytes.data() == present.data() ? Value::of(replacement) : value);
  }
  return std::string{image.view()};
}

}  // namespace

std::string carried_missing_value(const StoredType& type, Bytes kept) {
  ByteReader reader{kept};
  const char form = reader.read<char>("a missing value's form");
  if (form == kPinned) return unpinned(type, std::string{reader.rest()});
  switch (static_cast<MissingValueForm>(form)) {
    case MissingValueForm::kStoredArray: return carried_only_element(type, reader.rest());
    case MissingValueForm::kCarried: return std::string{reader.rest()};
    case MissingValueForm::kEnumOid: {
      ByteBuffer stored;
      stored.put(reader.read_big_endian<Oid>("an enum's value"));
      return carried_value(type, stored.view());
    }
  }
  throw Malformed{"a missing value has an unknown form"};
}

std::vector<std::string> pinned_attribute_rows(const Dictionary& dictionary) {
  std::vector<std::string> rows;
  TypeResolver types{dictionary};
  for (const auto& [key, row] : dictionary.rows(Catalog::kAttribute)) {
    const AttributeRow column{row};
    const Bytes kept = column.missing_value.value_or("");
    if (column.dropped || !kept.starts_with(static_cast<char>(MissingValueForm::kCarried))) continue;
    const StoredTypePointer type = types.stored_type(column.type);
    if (type && can_change(*type))
      rows.push_back(with_missing_value(row, kept, kPinned + pinned(*type, std::string{kept.substr(1)})));
  }
  return rows;
}

}  // namespace redogate::extract
