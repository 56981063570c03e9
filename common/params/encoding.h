// What editors and word processors do to a parameter file.
#pragma once

#include <optional>
#include <string>

namespace redogate::params {

// Drops UTF-8's byte-order mark, and makes every line end \n.
std::string to_plain_text(std::string_view text);

// These look at the start of `text`.
std::size_t invisible_blank_size(std::string_view text);  // Of a no-break or zero-width space; else 0.
std::optional<std::string_view> typographic_mistake(std::string_view text);  // The message for a curly quote or a dash.

}  // namespace redogate::params
