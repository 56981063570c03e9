#pragma once

#include "common/base/bytes.h"

namespace redogate {

// CRC-32C of `bytes`. To go on from earlier bytes, pass their CRC.
std::uint32_t crc32c(Bytes bytes, std::uint32_t so_far = 0);
std::uint32_t crc32c_of_both(Bytes first, Bytes second);  // One after the other.

}  // namespace redogate
