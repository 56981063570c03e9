// A row image is a row's values one after another, each a varint tag and then its bytes. Tags 0 to 2 are the states
// that have no bytes; a higher one is the length plus 3. An image may stop early: the rest is not captured.
#pragma once

#include <vector>

#include "common/base/byte_reader.h"

namespace redogate {

enum class ValueState : std::uint8_t {
  kNull = 0,
  kUnchanged = 1,    // Stored out of line and left alone by an update, so the log does not have it.
  kNotCaptured = 2,  // Such as the other columns of an old key.
  kPresent = 3,
};

struct Value {
  ValueState state = ValueState::kNotCaptured;
  Bytes bytes{};  // Borrowed from the image.

  static Value of(Bytes bytes) { return {ValueState::kPresent, bytes}; }
  bool present() const { return state == ValueState::kPresent; }
  bool known() const { return state == ValueState::kPresent || state == ValueState::kNull; }
  friend bool operator==(const Value&, const Value&) = default;
};

inline void put_state(ByteBuffer& image, ValueState state) { image.push_back(static_cast<char>(state)); }

// Begins a present value. Exactly `size` bytes must be appended next.
inline void put_value_size(ByteBuffer& image, std::size_t size) {
  image.put_varint(size + static_cast<std::size_t>(ValueState::kPresent));
}

inline void put_value(ByteBuffer& image, Value value) {
  if (!value.present()) return put_state(image, value.state);
  put_value_size(image, value.bytes.size());
  image.append(value.bytes);
}

class ImageReader {
 public:
  explicit ImageReader(Bytes image) : reader_{image} {}

  [[gnu::always_inline]] Value next() {
    if (reader_.done()) return {};
    constexpr auto kFirstLength = static_cast<std::uint64_t>(ValueState::kPresent);
    const std::uint64_t tag = reader_.read_varint("a value's tag");
    if (tag < kFirstLength) return {static_cast<ValueState>(tag), {}};
    return Value::of(reader_.take(tag - kFirstLength, "a value"));
  }

 private:
  ByteReader reader_;
};

// Fills `values`, which the caller reuses from row to row, with one value for each of `columns`.
// False if any of them is not known.
inline bool split_image(Bytes image, std::size_t columns, std::vector<Value>& values) {
  values.resize(columns);
  ImageReader reader{image};
  bool are_known = true;
  for (Value& value : values) {
    const Value next = reader.next();
    are_known &= next.known();
    value.state = next.state;  // By parts: copying the whole just after its stores stalls the processor.
    value.bytes = {next.bytes.data(), next.bytes.size()};
  }
  return are_known;
}

}  // namespace redogate
