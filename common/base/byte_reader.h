// The checked reader that all bytes from outside pass through.
#pragma once

#include <stdexcept>

#include "common/base/bytes.h"

namespace redogate {

// Bytes that do not have the expected layout. Whoever knows where they came from turns this into an Error.
struct Malformed : std::runtime_error {
  using runtime_error::runtime_error;
};

// Borrows its bytes; what it returns lives as long as they do. `field` names the value in a Malformed.
class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(Bytes bytes) : rest_{bytes} {}

  Bytes rest() const { return rest_; }
  bool done() const { return rest_.empty(); }

  [[gnu::always_inline]] Bytes take(std::size_t size, const char* field) {
    if (size > rest_.size()) throw_short(size, rest_.size(), field);
    const Bytes taken{rest_.data(), size};
    rest_.remove_prefix(size);
    return taken;
  }
  void skip(std::size_t size, const char* field) { take(size, field); }

  template <std::integral T>
  T read(const char* field) {
    return load<T>(take(sizeof(T), field).data());
  }
  template <std::integral T>
  T read_big_endian(const char* field) {
    return swap_bytes(read<T>(field));
  }
  std::uint64_t read_varint(const char* field) {
    if (!rest_.empty() && (rest_.front() & 0x80) == 0) return read<std::uint8_t>(field);
    const auto [value, size] = long_varint(rest_, field);
    rest_.remove_prefix(size);
    return value;
  }
  Bytes read_string(const char* field) { return take(read_varint(field), field); }
  // The number of items that follow, each of a byte or more: safe to allocate for.
  std::size_t read_count(const char* field);
  void expect_end(const char* what) const {
    if (!done()) throw_left_over(rest_.size(), what);
  }

 private:
  // Static, so that a reader never has its address taken, and can stay in registers.
  [[noreturn]] static void throw_short(std::size_t size, std::size_t left, const char* field);
  static std::pair<std::uint64_t, std::size_t> long_varint(Bytes bytes, const char* field);  // Also its size.
  [[noreturn]] static void throw_left_over(std::size_t left, const char* what);

  Bytes rest_;
};

template <std::integral T>
T read_at(Bytes bytes, std::size_t offset, const char* field) {
  ByteReader reader{bytes};
  reader.skip(offset, field);
  return reader.read<T>(field);
}

inline Bytes bytes_from(Bytes bytes, std::size_t offset, const char* field) {
  ByteReader reader{bytes};
  reader.skip(offset, field);
  return reader.rest();
}

}  // namespace redogate
