#include "extract/sources/postgres_wal/dictionary/catalog_layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/change/definition.h"
#include "common/change/row_image.h"
#include "extract/sources/postgres_wal/datum/wire_form.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kAbsent = SIZE_MAX;

// Of an ArrayType, int2vector or oidvector with one dimension or none, and no NULLs.
std::string numbers_text(Bytes array) {
  ByteReader reader{array};
  if (reader.read<std::uint32_t>("an array's dimensions") == 0) return "";
  reader.skip(4, "an array's offset");
  const bool narrow = reader.read<Oid>("an array's type") == static_cast<Oid>(ValueType::kInt2);
  auto left = reader.read<std::uint32_t>("an array's size");
  reader.skip(4, "an array's lower bound");
  std::string text;
  for (; left > 0; --left) {
    text += narrow ? std::to_string(reader.read<std::int16_t>("a number")) : std::to_string(reader.read<Oid>("an OID"));
    if (left > 1) text += ' ';
  }
  return text;
}

}  // namespace

CatalogLayout::CatalogLayout(Catalog catalog, const Dictionary& dictionary)
    : transcoder_{dictionary.transcoder()}, is_shared_{catalog == Catalog::kRole} {
  const std::vector<AttributeRow> columns = dictionary.columns_of(describe(catalog).oid);
  for (const CatalogField& field : describe(catalog).fields()) {
    const auto column = std::ranges::find(columns, field.name, &AttributeRow::name);
    if (column != columns.end()) {
      fields_.push_back({static_cast<std::size_t>(column - columns.begin()), column->type, field});
      while (columns_.size() <= fields_.back().column) columns_.push_back(columns[columns_.size()].storage);
    } else if (field.optional || field.only_from_log || is_only_for_ddl(catalog)) {
      fields_.push_back({kAbsent, 0, field});
    } else {
      throw Malformed{fmt::format("{} has no column {}", describe(catalog).name, field.name)};
    }
  }
}

Bytes CatalogLayout::row_of(Bytes tuple, Xid writer) {
  TupleReader reader{tuple};
  stored_.clear();
  for (const Storage storage : columns_) stored_.push_back(reader.done() ? Bytes{} : reader.next(storage));
  row_.clear();
  for (const Field& field : fields_) {
    if (field.column == kAbsent && field.kept.name == "xmin") {
      const auto xid = static_cast<std::uint32_t>(writer);
      put_wire_value(ValueType::kOid, {reinterpret_cast<const char*>(&xid), sizeof xid}, row_);
    } else if (field.column == kAbsent || stored_[field.column].empty()) {
      put_state(row_, ValueState::kNull);
    } else if (columns_[field.column].length == kVariableLength) {
      put_variable(field, toast_.content(stored_[field.column]));
    } else {
      put_fixed(field.type, stored_[field.column]);
    }
  }
  return row_.view();
}

void CatalogLayout::put_fixed(Oid type, Bytes stored) {
  const ValueType carried_as = is_value_type(type) ? static_cast<ValueType>(type) : ValueType::kOid;  // A regproc.
  if (carried_as != ValueType::kName || !transcoder_) return put_wire_value(carried_as, stored, row_);
  std::string name{stored.substr(0, stored.find('\0'))};
  try {
    transcoder_->convert(name);
  } catch (const Malformed&) {
    if (!is_shared_) throw;
    name.assign(1, '?');
  }
  put_value(row_, Value::of(name));
}

// The catalogs' TOAST tables are not followed. Only what is outsized goes there, such as a long expression.
void CatalogLayout::put_variable(const Field& field, std::optional<Bytes> content) {
  const FieldForm form = form_of_field(field.type);
  const bool is_marked = form == FieldForm::kTree || field.kept.only_from_log;
  if (!content) return put_value(row_, is_marked ? Value::of(kTreeOutOfLine) : Value{ValueState::kNull});
  if (field.kept.name == "prosrc" || field.kept.name == "prosqlbody")
    return put_value(row_, Value::of(digest_of_body(*content)));
  if (form == FieldForm::kNumbers) return put_value(row_, Value::of(numbers_text(*content)));
  if (form != FieldForm::kMissingValue) return put_value(row_, Value::of(*content));
  put_value(row_, Value::of(static_cast<char>(MissingValueForm::kStoredArray) + std::string{*content}));
}

}  // namespace redogate::extract
