// Finds the stored values in a tuple of the logged form, which is HeapTupleHeaderData from t_infomask2 on (the WAL
// calls those five bytes xl_heap_header), the null bitmap t_bits, and the values.
#pragma once

#include "common/base/byte_reader.h"

namespace redogate::extract {

inline constexpr std::size_t kUnloggedTupleBytes = 18;  // offsetof(HeapTupleHeaderData, t_infomask2)
inline constexpr std::int16_t kVariableLength = -1;     // The attlen of a varlena.

// Offsets in xl_heap_header, and the bits of its fields.
namespace xl_heap_header {
inline constexpr std::size_t kInfomask2 = 0;
inline constexpr std::size_t kInfomask = 2;
inline constexpr std::size_t kValuesOffset = 4;      // t_hoff, which counts from the start of the stored tuple.
inline constexpr std::size_t kBytes = 5;             // SizeOfHeapHeader
inline constexpr unsigned kColumnCountMask = 0x7FF;  // HEAP_NATTS_MASK, in t_infomask2.
inline constexpr unsigned kHasNull = 0x1;            // HEAP_HASNULL, in t_infomask.
inline constexpr unsigned kHasExternal = 0x4;        // HEAP_HASEXTERNAL, likewise.
}  // namespace xl_heap_header

// The first byte of a varlena, which is a value of variable length, says which header it has.
namespace varlena_header {
inline constexpr std::size_t kLongBytes = 4;                                 // VARHDRSZ
inline constexpr std::size_t kToastPointerBytes = 18;                        // VARHDRSZ_EXTERNAL and a varatt_external.
constexpr bool is_toast_pointer(std::uint8_t first) { return first == 1; }   // VARATT_IS_1B_E
constexpr bool is_one_byte(std::uint8_t first) { return (first & 1) != 0; }  // VARATT_IS_1B, as a pointer's is too.
constexpr bool is_long_and_plain(std::uint8_t first) { return (first & 3) == 0; }  // VARATT_IS_4B_U
}  // namespace varlena_header

// attlen and attalign, the latter in bytes.
struct Storage {
  std::int16_t length = kVariableLength;
  std::uint8_t alignment = 4;
};

// Where the values begin.
inline std::size_t tuple_header_bytes(Bytes tuple) {
  const std::size_t stored = read_at<std::uint8_t>(tuple, xl_heap_header::kValuesOffset, "a tuple's header");
  if (stored < kUnloggedTupleBytes + xl_heap_header::kBytes || stored - kUnloggedTupleBytes > tuple.size()) {
    throw Malformed{"a tuple's header has an impossible size"};
  }
  return stored - kUnloggedTupleBytes;
}

inline bool has_values_out_of_line(Bytes tuple) {
  return (read_at<std::uint16_t>(tuple, xl_heap_header::kInfomask, "a tuple's header") &
          xl_heap_header::kHasExternal) != 0;
}

// The size, with its header, of the variable-length value at the start of `bytes`.
inline std::size_t varlena_bytes(Bytes bytes) {
  const auto first = read_at<std::uint8_t>(bytes, 0, "a value's header");
  if (varlena_header::is_toast_pointer(first)) return varlena_header::kToastPointerBytes;
  if (varlena_header::is_one_byte(first)) return first >> 1;                           // VARSIZE_1B
  const std::size_t size = read_at<std::uint32_t>(bytes, 0, "a value's header") >> 2;  // VARSIZE_4B
  if (size < varlena_header::kLongBytes) throw Malformed{"a value is shorter than its header"};
  return size;
}

// Goes through the columns in order, dropped ones included. Throws Malformed.
class TupleReader {
 public:
  explicit TupleReader(Bytes tuple) : values_{tuple.substr(tuple_header_bytes(tuple))} {
    columns_ = load<std::uint16_t>(tuple.data() + xl_heap_header::kInfomask2) & xl_heap_header::kColumnCountMask;
    if ((load<std::uint16_t>(tuple.data() + xl_heap_header::kInfomask) & xl_heap_header::kHasNull) == 0) return;
    bitmap_ = tuple.data() + xl_heap_header::kBytes;
    if (bitmap_ + (columns_ + 7) / 8 > values_.data()) throw Malformed{"a tuple's null bitmap overlaps its values"};
  }

  // A row written before ADD COLUMN has fewer columns than its table.
  bool done() const { return column_ == columns_; }

  // Empty for NULL. A variable-length value comes with its header.
  Bytes next(Storage storage) {
    const std::size_t column = column_++;
    if (bitmap_ != nullptr && (bitmap_[column / 8] >> column % 8 & 1) == 0) return {};
    // att_align_pointer: a varlena with a one-byte header is not aligned. That header is never zero, and padding is.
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
