// Byte strings, and the integer encodings that the WAL, the wire and our own files use.
#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace redogate {

static_assert(std::endian::native == std::endian::little, "WAL and Redogate's files are read as little-endian");

using Bytes = std::string_view;  // Borrowed, and not necessarily text.

// Bytes that never change, so that threads may share them. The same pointer means the same content.
using Blob = std::shared_ptr<const std::string>;
inline Blob to_blob(Bytes bytes) { return std::make_shared<const std::string>(bytes); }

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kGiB = 1024 * kMiB;
inline constexpr std::size_t kCacheLineBytes = 64;
inline constexpr std::size_t kHugeValueBytes = 8 * kMiB;  // From here on it is worth some trouble not to copy a value.

// Unaligned and unchecked: for offsets that are already known to be in range. Otherwise use ByteReader.
template <std::integral T>
T load(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <std::integral T>
void store(char* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

template <std::integral T>
T swap_bytes(T value) {
  if constexpr (sizeof(T) == 1) return value;
  if constexpr (sizeof(T) == 2) return static_cast<T>(__builtin_bswap16(static_cast<std::uint16_t>(value)));
  if constexpr (sizeof(T) == 4) return static_cast<T>(__builtin_bswap32(static_cast<std::uint32_t>(value)));
  if constexpr (sizeof(T) == 8) return static_cast<T>(__builtin_bswap64(static_cast<std::uint64_t>(value)));
}

constexpr std::size_t align_up(std::size_t offset, std::size_t power_of_two) {
  return (offset + power_of_two - 1) & ~(power_of_two - 1);
}

constexpr std::size_t varint_size(std::uint64_t value) {
  std::size_t size = 1;
  for (; value >= 0x80; value >>= 7) ++size;
  return size;
}

constexpr std::size_t string_size(Bytes bytes) { return varint_size(bytes.size()) + bytes.size(); }

// These two return the end of what they wrote.
inline char* store_varint(char* to, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *to++ = static_cast<char>(value | 0x80);
  *to = static_cast<char>(value);
  return to + 1;
}

inline char* store_string(char* to, Bytes bytes) {
  to = store_varint(to, bytes.size());
  if (!bytes.empty()) std::memcpy(to, bytes.data(), bytes.size());
  return to + bytes.size();
}

// A growable buffer. Unlike std::string it appends inline and does not zero what it is about to be given.
class ByteBuffer {
 public:
  ByteBuffer() = default;
  ByteBuffer(ByteBuffer&& other) noexcept { swap(other); }
  ByteBuffer& operator=(ByteBuffer&& other) noexcept {
    ByteBuffer{std::move(other)}.swap(*this);
    return *this;
  }

  Bytes view() const { return {data_.get(), size_}; }
  char* data() { return data_.get(); }
  std::size_t size() const { return size_; }
  std::size_t capacity() const { return capacity_; }
  bool empty() const { return size_ == 0; }

  void clear() { size_ = 0; }
  // Empties the buffer, and gives its memory back if one outsized value has made it larger than `keep_bytes`.
  void reset(std::size_t keep_bytes) {
    size_ = 0;
    if (capacity_ > keep_bytes) ByteBuffer{}.swap(*this);
  }
  void truncate(std::size_t size) { size_ = size < size_ ? size : size_; }
  void erase_front(std::size_t count);
  void reserve(std::size_t capacity);

  // Adds `count` bytes for the caller to fill.
  [[gnu::always_inline]] char* extend(std::size_t count) {
    if (count > capacity_ - size_) [[unlikely]]
      grow(count);
    return data_.get() + std::exchange(size_, size_ + count);
  }
  [[gnu::always_inline]] void append(Bytes bytes) {
    if (!bytes.empty()) std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
  }
  // Appends it and empties it. It takes over its memory, so a large one is not held twice.
  void absorb(ByteBuffer& other);
  void push_back(char byte) { *extend(1) = byte; }
  template <std::integral T>
  void put(T value) {
    store(extend(sizeof value), value);
  }
  template <std::integral T>
  void put_big_endian(T value) {
    put(swap_bytes(value));
  }
  void put_varint(std::uint64_t value) { store_varint(extend(varint_size(value)), value); }
  void put_string(Bytes bytes) { store_string(extend(string_size(bytes)), bytes); }

 private:
  void grow(std::size_t more);
  void swap(ByteBuffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  struct Free {
    void operator()(char* data) const { std::free(data); }
  };

  std::unique_ptr<char, Free> data_;  // From realloc, which moves a large buffer without copying it.
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace redogate
