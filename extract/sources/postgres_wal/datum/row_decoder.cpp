#include "extract/sources/postgres_wal/datum/row_decoder.h"

#include <algorithm>
#include <array>
#include "extract/sources/postgres_wal/datum/output_text.h"
#include "extract/sources/postgres_wal/datum/transcoder.h"
#include "extract/sources/postgres_wal/datum/wire_form.h"

namespace redogate::extract {
namespace {

[[gnu::noinline]] void put_as_text(const StoredType& type, Bytes content, std::size_t position, ByteBuffer& image) {
  try {
    if (type.carried_as == ValueType::kOutputText) {
      put_text_value(image, [&](std::string& text) { append_output_text(type, content, text); });
    } else if (type.transcoder) {
      put_value(image, Value::of(carried_value(type, content)));
    } else {
      put_wire_value(type.carried_as, content, image);
    }
  } catch (UnfitValue& value) {
    value.column = position;
    throw;
  }
}

inline void put_carried(const StoredType& type, Bytes content, std::size_t position, ByteBuffer& image) {
  if (type.carried_as == ValueType::kOutputText || type.carried_as == ValueType::kJsonb || type.transcoder)
    return put_as_text(type, content, position, image);
  put_wire_value(type.carried_as, content, image);
}

bool is_carried_as_stored(const StoredType& type) {
  using enum ValueType;
  return !type.transcoder &&
         std::ranges::count(std::array{kBytea, kText, kVarchar, kBpchar, kJson}, type.carried_as) != 0;
}

Value refuse_unchanged(std::size_t /*position*/, Bytes /*pointer*/) {
  throw Malformed{"a row points to a TOAST value that is not in the log"};
}

}  // namespace

template <typename Unchanged>
[[gnu::flatten]] Bytes RowDecoder::decode(std::span<const StoredColumn> columns, Bytes tuple, ValueState null,
                                          Unchanged unchanged, ByteBuffer& image) {
  image.reset(kMiB);
  TupleReader reader{tuple};
  std::size_t position = 0;
  for (const StoredColumn& column : columns) {
    const bool in_tuple = !reader.done();
    const Bytes stored = in_tuple ? reader.next(column.storage) : Bytes{};
    if (!column.type) continue;
    if (!in_tuple && column.missing_value) {
      put_value(image, Value::of(*column.missing_value));
    } else if (stored.empty()) {
      put_state(image, null);
    } else if (column.storage.length != kVariableLength) {
      put_carried(*column.type, stored, position, image);
    } else if (stored.size() == varlena_header::kToastPointerBytes && is_carried_as_stored(*column.type) &&
               toast_.move_huge_value(stored, image)) {
      // It is in the image.
    } else if (const auto content = toast_.content(stored)) {
      put_carried(*column.type, *content, position, image);
    } else {
      put_value(image, unchanged(position, stored));
    }
    ++position;
  }
  if (!reader.done()) throw Malformed{"a row has more columns than the dictionary gives its table"};
  return image.view();
}

Bytes RowDecoder::old_image(std::span<const StoredColumn> columns, Bytes tuple, bool whole) {
  if (tuple.empty()) return {};
  return decode(columns, tuple, whole ? ValueState::kNull : ValueState::kNotCaptured, refuse_unchanged, old_);
}

Bytes RowDecoder::old_image_from_page(std::span<const StoredColumn> columns, Bytes tuple, Bytes logged_key,
                                      Bytes new_tuple) {
  const Bytes key =
      logged_key.empty() ? Bytes{} : decode(columns, logged_key, ValueState::kNotCaptured, refuse_unchanged, key_);
  ImageReader key_values{key};
  std::size_t passed = 0;
  const auto lacking = [&](std::size_t position, Bytes pointer) {
    Value of_key;
    for (; passed <= position; ++passed) of_key = key_values.next();
    if (of_key.present()) return of_key;
    return Value{new_tuple.find(pointer) != Bytes::npos ? ValueState::kUnchanged : ValueState::kNotCaptured};
  };
  const Bytes image = decode(columns, tuple, ValueState::kNull, lacking, old_);
  ImageReader found{image};
  ImageReader logged{key};
  for (std::size_t left = key.empty() ? 0 : columns.size(); left > 0; --left) {
    const Value of_key = logged.next();
    if (found.next() != of_key && of_key.present()) throw Malformed{"the row in its page has another key"};
  }
  return image;
}

Bytes RowDecoder::inserted_image(std::span<const StoredColumn> columns, Bytes tuple) {
  return decode(columns, tuple, ValueState::kNull, refuse_unchanged, new_);
}

Bytes RowDecoder::updated_image(std::span<const StoredColumn> columns, Bytes tuple, Bytes old_image) {
  ImageReader old_values{old_image};
  std::size_t passed = 0;
  const auto from_old_row = [&](std::size_t position, Bytes /*pointer*/) {
    Value old;
    for (; passed <= position; ++passed) old = old_values.next();
    return old.present() ? old : Value{ValueState::kUnchanged};
  };
  return decode(columns, tuple, ValueState::kNull, from_old_row, new_);
}

}  // namespace redogate::extract
