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

  Bytes take(std::size_t size, const char* field) {
    if (size > rest_.size()) throw_short(size, field);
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
    const auto first = read<std::uint8_t>(field);
    return first < 0x80 ? first : finish_varint(first, field);
  }
  Bytes read_string(const char* field) { return take(read_varint(field), field); }
  // The number of items that follow, each of a byte or more: safe to allocate for.
  std::size_t read_count(const char* field);
  void expect_end(const char* what) const;

 private:
  [[noreturn]] void throw_short(std::size_t size, const char* field) const;
  std::uint64_t finish_varint(std::uint8_t first, const char* field);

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
