#pragma once

#include <cstdint>

namespace redogate {

// Different on every call, also across processes and machines. Never zero.
std::uint64_t random_id();

}  // namespace redogate
