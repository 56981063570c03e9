// In PostgreSQL an LSN (XLogRecPtr) is a byte offset in the WAL, so it can be moved and measured.
#pragma once

#include "common/change/position.h"

namespace redogate {

constexpr Lsn operator+(Lsn at, std::uint64_t bytes) { return {at.value + bytes}; }
constexpr std::uint64_t operator-(Lsn later, Lsn earlier) { return later.value - earlier.value; }

}  // namespace redogate
