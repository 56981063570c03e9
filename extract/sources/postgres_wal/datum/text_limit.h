#pragma once

#include "common/base/byte_reader.h"

namespace redogate::extract {

// For values whose text can be many times their stored size. The server prints nothing longer either.
inline void check_text_length(std::size_t bytes) {
  if (bytes > kGiB) throw Malformed{"a value's text is longer than the limit of 1 GiB"};
}

}  // namespace redogate::extract
