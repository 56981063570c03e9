#include "common/base/json.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace redogate {

void append_json_string(std::string_view text, std::string& out) {
  out += '"';
  const auto needs_escape = [](char c) { return c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' '; };
  for (;;) {
    const auto plain = static_cast<std::size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
    out += text.substr(0, plain);
    if (plain == text.size()) break;
    const char c = text[plain];
    text.remove_prefix(plain + 1);
    switch (c) {
      case '"': out += "\\\""; break;
      case '\\': out += "\\\\"; break;
      case '\b': out += "\\b"; break;
      case '\f': out += "\\f"; break;
      case '\n': out += "\\n"; break;
      case '\r': out += "\\r"; break;
      case '\t': out += "\\t"; break;
      default: out += fmt::format("\\u{:04x}", static_cast<int>(c));
    }
  }
  out += '"';
}

std::string json_string(std::string_view text) {
  std::string json;
  append_json_string(text, json);
  return json;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  string(name);
  out_ += ':';
  follows_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::raw_key(std::string_view json) {
  raw(json);
  out_ += ':';
  follows_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::string(std::string_view text) {
  separate();
  append_json_string(text, out_);
  return *this;
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  separate();
  out_ += json;
  return *this;
}

JsonWriter& JsonWriter::open(char bracket) {
  separate();
  out_ += bracket;
  follows_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  out_ += bracket;
  follows_value_ = true;
  return *this;
}

void JsonWriter::separate() {
  if (follows_value_) out_ += ',';
  follows_value_ = true;
}

std::string json_members(std::initializer_list<JsonMember> members) {
  std::string text;
  JsonWriter json{text};
  for (const JsonMember& member : members) json.key(member.name).raw(member.json);
  return text;
}

std::string json_object(std::initializer_list<JsonMember> members) { return '{' + json_members(members) + '}'; }

std::string safe_json(std::string_view json) {
  std::string safe;
  safe.reserve(json.size());
  while (!json.empty()) {
    const auto first = static_cast<unsigned char>(json.front());
    const std::size_t size = first < 0x80 ? 1 : utf8_character_size(json);
    const auto last = static_cast<unsigned char>(json[size == 0 ? 0 : size - 1]);
    if (size == 0) {
      safe += "\uFFFD";
    } else if (first == 0x7F || (first == 0xC2 && last < 0xA0)) {
      safe += fmt::format("\\u{:04x}", last);
    } else {
      safe += json.substr(0, size);
    }
    json.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return safe;
}

}  // namespace redogate
