#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace redogate {

// These three know ASCII letters only, as PostgreSQL does when it folds a name.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }
constexpr bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool continues_utf8_character(char c) { return (c & 0xC0) == 0x80; }

// Of the character that `text` starts with; 0 if its bytes are not UTF-8.
std::size_t utf8_character_size(std::string_view text);
bool is_utf8(std::string_view text);

std::string_view trim(std::string_view text);
std::string join(std::span<const std::string> parts, std::string_view separator);

// `text` between two `mark`s, with those inside it doubled: an SQL name or literal.
std::string enclose(std::string_view text, char mark);

// One line that is safe on a terminal: control characters become escapes.
std::string printable(std::string_view text);

// The candidate that `word` is most likely a typo of, if any is close.
std::optional<std::string_view> nearest_word(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace redogate
