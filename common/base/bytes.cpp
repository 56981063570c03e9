#include "common/base/bytes.h"

#include <algorithm>

namespace redogate {

void ByteBuffer::erase_front(std::size_t count) {
  size_ -= count;
  if (size_ > 0) std::memmove(data_.get(), data_.get() + count, size_);
}

void ByteBuffer::absorb(ByteBuffer& other) {
  if (const std::size_t moved = other.size_; size_ > 0) {
    other.extend(size_);
    std::memmove(other.data() + size_, other.data(), moved);
    std::memcpy(other.data(), data(), size_);
  }
  *this = std::move(other);
}

void ByteBuffer::grow(std::size_t more) { reserve(std::max({size_ + more, capacity_ * 2, std::size_t{128}})); }

void ByteBuffer::reserve(std::size_t capacity) {
  if (capacity <= capacity_) return;
  char* const smaller = data_.release();
  auto* const larger = static_cast<char*>(std::realloc(smaller, capacity));
  data_.reset(larger != nullptr ? larger : smaller);
  if (larger == nullptr) throw std::bad_alloc{};
  capacity_ = capacity;
}

}  // namespace redogate
