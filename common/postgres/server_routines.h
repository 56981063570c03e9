// Routines from the server's own support library, where nothing else gives the same result.
#pragma once

#include <span>
#include <string>

#include "common/base/bytes.h"

namespace redogate {

// Whether PostgreSQL 15 prints this name in quotes because its grammar has a use for the word.
bool is_reserved_word(const std::string& name);

// False unless `compressed` expands to exactly the size of `into`.
bool expand_pglz(Bytes compressed, std::span<char> into);

}  // namespace redogate
