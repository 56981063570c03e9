// Makes the checksums in changed bytes right again.
#pragma once

#include <span>

#include "common/base/bytes.h"

namespace redogate::fuzz {

// Each begins at the start of `bytes`, and returns how many it has dealt with. `link` is the checksum of the header
// before, and becomes that of the last header mended.
std::size_t mend_file_header(std::span<char> bytes, std::uint32_t& link);
std::size_t mend_blocks(std::span<char> bytes, std::uint32_t& link);  // Up to the end of a file.

}  // namespace redogate::fuzz
