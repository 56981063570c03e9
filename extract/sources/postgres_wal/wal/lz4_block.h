#pragma once

#include <lz4.h>

#include <span>

#include "common/base/bytes.h"

namespace redogate::extract {

// PostgreSQL stores raw lz4 blocks, not frames. False unless `compressed` expands to exactly the size of `into`.
inline bool expand_lz4_block(Bytes compressed, std::span<char> into) {
  if (compressed.size() > kGiB || into.size() > kGiB) return false;
  const auto size = static_cast<int>(into.size());
  return LZ4_decompress_safe(compressed.data(), into.data(), static_cast<int>(compressed.size()), size) == size;
}

}  // namespace redogate::extract
