// A target may have a partition of the same name as the source's that holds other rows. Digests tell them apart.
#pragma once

#include <cstdint>
#include <string_view>

namespace redogate {

// Of a bound in SQL, without casts: FOR VALUES IN (1, 2). Quotes around a value and blanks make no difference.
// A default partition's digest is the sum of those of all its parent's partitions.
std::uint32_t digest_of_bound(std::string_view sql);

}  // namespace redogate
