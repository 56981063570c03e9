// Streaming decompression of archived segments, whichever tool made them.
#pragma once

#include <memory>
#include <span>

#include "common/base/bytes.h"

namespace redogate::extract {

class Decompressor {
 public:
  // Null if a file that begins with `start` is not gzip, bzip2, lz4 or zstd.
  static std::unique_ptr<Decompressor> for_file_beginning(Bytes start);

  virtual ~Decompressor() = default;
  // Takes from the front of `input`, and returns how much it wrote. Throws Malformed.
  virtual std::size_t expand(Bytes& input, std::span<char> into) = 0;
};

}  // namespace redogate::extract
