#include "common/params/encoding.h"

namespace redogate::params {

std::string to_plain_text(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::string plain;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (!text.starts_with("\r\n")) plain += text.front() == '\r' ? '\n' : text.front();
  }
  return plain;
}

std::size_t invisible_blank_size(std::string_view text) {
  if (text.empty() || text.front() >= 0) return 0;
  for (const std::string_view blank :
       {"\u00A0", "\u2002", "\u2003", "\u2007", "\u2009", "\u200B", "\u202F", "\u3000", "\uFEFF"}) {
    if (text.starts_with(blank)) return blank.size();
  }
  return 0;
}

std::optional<std::string_view> typographic_mistake(std::string_view text) {
  if (text.empty() || text.front() >= 0) return std::nullopt;
  for (const std::string_view quote : {"\u2018", "\u2019", "\u201A", "\u201C", "\u201D", "\u201E"}) {
    if (text.starts_with(quote)) return "this is a curly quote, as a word processor makes: use a straight ' or \"";
  }
  if (text.starts_with("\u2013") || text.starts_with("\u2014")) {
    return "this is a long dash, as a word processor makes: a comment begins with two hyphens";
  }
  return std::nullopt;
}

}  // namespace redogate::params
