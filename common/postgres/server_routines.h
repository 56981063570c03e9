// Routines from the server's own support library, where nothing else gives the same result.
#pragma once

#include <span>
#include <string>

#include "common/base/bytes.h"

namespace redogate {

// The shortest text that reads back as the same number, with the digits that the server picks.
void append_float_text(float value, std::string& out);
void append_float_text(double value, std::string& out);

// Whether PostgreSQL 15 prints this name in quotes because its grammar has a use for the word.
bool is_reserved_word(const std::string& name);

// False unless `compressed` expands to exactly the size of `into`.
bool expand_pglz(Bytes compressed, std::span<char> into);

}  // namespace redogate
