// Takes the fields of a kept row in turn. NULL, and a field beyond the last, reads as empty or 0.
#pragma once

#include <charconv>

#include "common/change/row_image.h"
#include "extract/sources/postgres_wal/wal/ids.h"

namespace redogate::extract {

class FieldReader {
 public:
  explicit FieldReader(Bytes row) : values_{row} {}

  Value value() { return values_.next(); }
  Bytes text() { return value().bytes; }
  // Of any width, since that differs between versions.
  template <std::integral T>
  T number() {
    std::uint64_t bits = 0;
    for (const char byte : text()) bits = bits << 8 | static_cast<std::uint8_t>(byte);
    return static_cast<T>(bits);
  }
  Oid oid() { return number<Oid>(); }
  char letter() { return number<char>(); }
  bool flag() { return letter() != 0; }

  template <std::integral T>
  std::vector<T> numbers() {
    std::vector<T> all;
    for (Bytes rest = text(); !rest.empty();) {
      const auto [end, error] = std::from_chars(rest.begin(), rest.end(), all.emplace_back());
      if (error != std::errc{}) throw Malformed{"a catalog's list has something else than numbers"};
      rest = {end == rest.end() ? end : end + 1, rest.end()};
    }
    return all;
  }

 private:
  ImageReader values_;
};

}  // namespace redogate::extract
