#pragma once

#include "common/base/byte_reader.h"

namespace redogate::extract {

// A value that is stored rightly, but that the trail cannot carry.
struct UnfitValue : Malformed {
  using Malformed::Malformed;
  std::size_t column = 0;  // Its place in the row image.
};

// For values whose text can be many times their stored size. The server prints nothing longer either.
inline void check_text_length(std::size_t bytes) {
  if (bytes > kGiB) throw UnfitValue{"the text of a value is longer than the limit of 1 GB"};
}

}  // namespace redogate::extract
