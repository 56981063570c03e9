// From a table's tuples to row images.
#pragma once

#include <span>

#include "common/change/row_image.h"
#include "extract/sources/postgres_wal/datum/stored_type.h"
#include "extract/sources/postgres_wal/datum/toast.h"

namespace redogate::extract {

// All throw Malformed. Each image lives until the next call for one of its kind.
class RowDecoder {
 public:
  Detoaster& toast() { return toast_; }

  // With `whole` false the tuple has only the key, and NULL stands for a value that is not captured.
  Bytes old_image(std::span<const StoredColumn> columns, Bytes tuple, bool whole);
  // A value that is out of line and not here is unchanged if `new_tuple` points to it too, and else not captured.
  // `logged_key` is what the record has of the old row, if anything, and must agree.
  Bytes old_image_from_page(std::span<const StoredColumn> columns, Bytes tuple, Bytes logged_key, Bytes new_tuple);
  Bytes inserted_image(std::span<const StoredColumn> columns, Bytes tuple);
  // An unchanged value is taken from `old_image` if that has it.
  Bytes updated_image(std::span<const StoredColumn> columns, Bytes tuple, Bytes old_image);
  // What holds the latest inserted or updated image, if that is huge.
  ByteBuffer* huge_image() { return new_.size() >= kHugeValueBytes ? &new_ : nullptr; }

 private:
  // `unchanged` gives the value to put for a column that the log does not have, by its place and its pointer.
  template <typename Unchanged>
  Bytes decode(std::span<const StoredColumn> columns, Bytes tuple, ValueState null, Unchanged unchanged,
               ByteBuffer& image);

  Detoaster toast_;
  ByteBuffer key_;
  ByteBuffer old_;
  ByteBuffer new_;
};

}  // namespace redogate::extract
