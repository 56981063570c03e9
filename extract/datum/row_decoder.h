// From a table's tuples to row images.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/change/row_image.h"
#include "common/change/table_definition.h"
#include "extract/datum/toast.h"
#include "extract/datum/tuple.h"

namespace redogate::extract {

struct StoredColumn {
  Storage storage;
  std::optional<ValueType> type{};             // Nothing for a dropped column, which tuples still have a place for.
  std::optional<std::string> missing_value{};  // What rows older than the column hold, in wire form, if not NULL.
};

// All throw Malformed. Each image lives until the next call for one of its kind.
class RowDecoder {
 public:
  Detoaster& toast() { return toast_; }

  // With `whole` false the tuple has only the key, and NULL stands for a value that is not captured.
  Bytes old_image(std::span<const StoredColumn> columns, Bytes tuple, bool whole);
  Bytes inserted_image(std::span<const StoredColumn> columns, Bytes tuple);
  // An unchanged value is taken from `old_image` if that has it.
  Bytes updated_image(std::span<const StoredColumn> columns, Bytes tuple, Bytes old_image);

 private:
  // `unchanged` gives the value to put for a column, by its place in the image, that the log does not have.
  template <typename Unchanged>
  Bytes decode(std::span<const StoredColumn> columns, Bytes tuple, ValueState null, Unchanged unchanged,
               ByteBuffer& image);

  Detoaster toast_;
  ByteBuffer old_;
  ByteBuffer new_;
};

}  // namespace redogate::extract
