// Finds the stored values in a tuple of the logged form: two masks and the header's size, a null bitmap, the values.
#pragma once

#include "common/base/byte_reader.h"

namespace redogate::extract {

inline constexpr std::size_t kUnloggedTupleBytes = 18;  // What a stored tuple has in front of the logged form.
inline constexpr std::int16_t kVariableLength = -1;

struct Storage {
  std::int16_t length = kVariableLength;
  std::uint8_t alignment = 4;
};

// Where the values begin.
inline std::size_t tuple_header_bytes(Bytes tuple) {
  constexpr std::size_t kFixedBytes = 5;
  const std::size_t stored = read_at<std::uint8_t>(tuple, 4, "a tuple's header");
  if (stored < kUnloggedTupleBytes + kFixedBytes || stored - kUnloggedTupleBytes > tuple.size()) {
    throw Malformed{"a tuple's header has an impossible size"};
  }
  return stored - kUnloggedTupleBytes;
}

// The size, with its header, of the variable-length value at the start of `bytes`.
inline std::size_t varlena_bytes(Bytes bytes) {
  constexpr std::size_t kPointerBytes = 18;
  const auto first = read_at<std::uint8_t>(bytes, 0, "a value's header");
  if (first == 1) return kPointerBytes;
  if ((first & 1) != 0) return first >> 1;
  const std::size_t size = read_at<std::uint32_t>(bytes, 0, "a value's header") >> 2;
  if (size < 4) throw Malformed{"a value is shorter than its header"};
  return size;
}

// Goes through the columns in order, dropped ones included. Throws Malformed.
class TupleReader {
 public:
  explicit TupleReader(Bytes tuple) : values_{tuple.substr(tuple_header_bytes(tuple))} {
    columns_ = load<std::uint16_t>(tuple.data()) & 0x7FFU;
    if ((load<std::uint16_t>(tuple.data() + 2) & 1) == 0) return;
    bitmap_ = tuple.data() + 5;
    if (bitmap_ + (columns_ + 7) / 8 > values_.data()) throw Malformed{"a tuple's null bitmap overlaps its values"};
  }

  // A row written before ADD COLUMN has fewer columns than its table.
  bool done() const { return column_ == columns_; }

  // Empty for NULL. A variable-length value comes with its header.
  Bytes next(Storage storage) {
    const std::size_t column = column_++;
    if (bitmap_ != nullptr && (bitmap_[column / 8] >> column % 8 & 1) == 0) return {};
    // Padding is zero, and a short header, which needs no alignment, never is.
    const bool variable = storage.length == kVariableLength;
    if (!variable || offset_ >= values_.size() || values_[offset_] == 0) offset_ = align_up(offset_, storage.alignment);
    ByteReader reader{bytes_from(values_, offset_, "a value's padding")};
    const Bytes value =
        reader.take(variable ? varlena_bytes(reader.rest()) : static_cast<std::size_t>(storage.length), "a value");
    offset_ += value.size();
    return value;
  }

 private:
  Bytes values_;
  const char* bitmap_ = nullptr;
  std::size_t columns_ = 0;
  std::size_t column_ = 0;
  std::size_t offset_ = 0;
};

}  // namespace redogate::extract
