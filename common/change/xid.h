#pragma once

#include <cstdint>

namespace redogate {

// Names a transaction while it is open. In PostgreSQL it is a TransactionId, which wraps at 2^32, so its order says
// nothing about age.
enum class Xid : std::uint32_t { kNone = 0 };

}  // namespace redogate
