#include "extract/datum/xml_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

namespace redogate::extract {
namespace {

bool skip(std::string_view word, std::string_view& text) {
  if (!text.starts_with(word)) return false;
  text.remove_prefix(word.size());
  return true;
}

bool skip_blanks(std::string_view& text) {
  const std::size_t count = std::min(text.find_first_not_of(" \t\r\n"), text.size());
  text.remove_prefix(count);
  return count > 0;
}

// Moves on only if the attribute is next.
std::optional<std::string_view> take_attribute(std::string_view name, std::string_view& text) {
  std::string_view rest = text;
  if (!skip_blanks(rest) || !skip(name, rest)) return std::nullopt;
  skip_blanks(rest);
  if (!skip("=", rest)) return std::nullopt;
  skip_blanks(rest);
  const std::size_t end = rest.starts_with('"') || rest.starts_with('\'') ? rest.find(rest.front(), 1) : rest.npos;
  if (end == rest.npos) return std::nullopt;
  text = rest.substr(end + 1);
  return rest.substr(1, end - 1);
}

// What is printed for the declaration, which may be nothing. Moves on only past a well-formed one.
std::string take_declaration(std::string_view& text) {
  std::string_view rest = text;
  const auto version = skip("<?xml", rest) ? take_attribute("version", rest) : std::nullopt;
  if (!version) return "";
  take_attribute("encoding", rest);
  const auto standalone = take_attribute("standalone", rest);
  skip_blanks(rest);
  if (!skip("?>", rest) || (standalone && standalone != "yes" && standalone != "no")) return "";
  if (std::ranges::any_of(text.substr(0, text.size() - rest.size()), [](char c) { return (c & 0x80) != 0; })) return "";
  text = rest;
  if (standalone) return fmt::format(R"(<?xml version="{}" standalone="{}"?>)", *version, *standalone);
  return version == "1.0" ? "" : fmt::format(R"(<?xml version="{}"?>)", *version);
}

}  // namespace

void append_xml(ByteReader& stored, std::string& out) {
  std::string_view text = stored.rest();
  const std::string declaration = take_declaration(text);
  if (declaration.empty()) skip("\n", text);  // The server does so even where there was no declaration to drop.
  out.append(declaration).append(text);
}

}  // namespace redogate::extract
