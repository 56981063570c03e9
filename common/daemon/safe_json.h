// JSON that any parser takes and any terminal only shows, whatever bytes its strings were made from.
#pragma once

#include <string>
#include <string_view>

namespace redogate {

// Escapes the control characters that JSON lets stand. A byte that is no part of a character becomes U+FFFD: a database
// in SQL_ASCII may have those, and so may a text that was cut short for a message.
std::string safe_json(std::string_view json);

}  // namespace redogate
