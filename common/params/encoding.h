// What editors and word processors do to a parameter file.
#pragma once

#include <optional>
#include <string>

namespace redogate::params {

// From UTF-8 or UTF-16, with or without a byte-order mark and with any kind of line end, to UTF-8 with \n.
std::string to_plain_text(std::string_view content);

bool is_utf8(std::string_view text);

// These look at the start of `text`.
std::size_t invisible_blank_size(std::string_view text);  // Of a no-break or zero-width space; else 0.
std::size_t character_size(std::string_view text);        // 0 if it is not UTF-8.
std::optional<std::string_view> typographic_mistake(std::string_view text);  // The message for a curly quote or a dash.

}  // namespace redogate::params
