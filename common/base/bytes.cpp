#include "common/base/bytes.h"

#include <algorithm>

namespace redogate {

void ByteBuffer::erase_front(std::size_t count) {
  size_ -= count;
  if (size_ > 0) std::memmove(data_.get(), data_.get() + count, size_);
}

void ByteBuffer::grow(std::size_t more) { reserve(std::max({size_ + more, capacity_ * 2, std::size_t{128}})); }

void ByteBuffer::reserve(std::size_t capacity) {
  if (capacity <= capacity_) return;
  auto larger = std::make_unique_for_overwrite<char[]>(capacity);
  if (size_ > 0) std::memcpy(larger.get(), data_.get(), size_);
  data_ = std::move(larger);
  capacity_ = capacity;
}

}  // namespace redogate
