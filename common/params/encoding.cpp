#include "common/params/encoding.h"

#include <iconv.h>

#include <algorithm>

#include "common/base/text.h"

namespace redogate::params {
namespace {

// What cannot be converted ends the text with a byte that is no UTF-8, so that the splitter names its place.
std::string from_utf16(std::string content, const char* form) {
  std::string converted(content.size() * 2 + 1, '\0');
  char* from = content.data();
  char* to = converted.data();
  std::size_t left = content.size();
  std::size_t room = converted.size();
  iconv_t converter = iconv_open("UTF-8", form);
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  converted.resize(converted.size() - room);
  return left == 0 ? converted : converted + "\n\xFF";
}

}  // namespace

std::string to_plain_text(std::string_view content) {
  std::string text{content};
  if (content.starts_with("\xFF\xFE") || (content.size() > 1 && content[0] != '\0' && content[1] == '\0')) {
    text = from_utf16(text, "UTF-16LE");
  } else if (content.starts_with("\xFE\xFF") || (content.size() > 1 && content[0] == '\0' && content[1] != '\0')) {
    text = from_utf16(text, "UTF-16BE");
  }
  if (text.starts_with("\uFEFF")) text.erase(0, 3);
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') plain += text[at] == '\r' ? '\n' : text[at];
  }
  return plain;
}

bool is_utf8(std::string_view text) {
  while (!text.empty() && character_size(text) > 0) text.remove_prefix(character_size(text));
  return text.empty();
}

std::size_t invisible_blank_size(std::string_view text) {
  if (text.empty() || text.front() >= 0) return 0;
  for (const std::string_view blank :
       {"\u00A0", "\u2002", "\u2003", "\u2007", "\u2009", "\u200B", "\u202F", "\u3000", "\uFEFF"}) {
    if (text.starts_with(blank)) return blank.size();
  }
  return 0;
}

std::size_t character_size(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  const std::size_t size = first < 0x80   ? 1
                           : first < 0xC2 ? 0
                           : first < 0xE0 ? 2
                           : first < 0xF0 ? 3
                           : first < 0xF5 ? 4
                                          : 0;
  if (size == 0 || size > text.size()) return 0;
  return std::ranges::all_of(text.substr(1, size - 1), continues_utf8_character) ? size : 0;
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
