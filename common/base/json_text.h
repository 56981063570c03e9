#pragma once

#include <string>
#include <string_view>

namespace redogate {

// Appends `text` as a JSON string, with exactly the escapes that PostgreSQL uses when it prints jsonb.
void append_json_string(std::string_view text, std::string& out);

}  // namespace redogate
