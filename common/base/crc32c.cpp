#include "common/base/crc32c.h"

#include <isa-l/crc.h>

#include <algorithm>

namespace redogate {

std::uint32_t crc32c(Bytes bytes, std::uint32_t so_far) {
  std::uint32_t state = ~so_far;
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.size(), kGiB);  // ISA-L takes an int, and only reads through the pointer.
    auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
    state = crc32_iscsi(data, static_cast<int>(size), state);
    bytes.remove_prefix(size);
  }
  return ~state;
}

}  // namespace redogate
