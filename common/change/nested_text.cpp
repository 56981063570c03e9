#include "common/change/nested_text.h"

#include "common/base/byte_reader.h"
#include "common/base/text.h"

namespace redogate {
namespace {

char take_character(std::string_view& rest) {
  if (rest.empty()) throw Malformed{"the text of an array, composite or range ends too soon"};
  const char first = rest.front();
  rest.remove_prefix(1);
  return first;
}

}  // namespace

NestedText::NestedText(TypeKind kind, std::string_view text, char delimiter) : kind_{kind}, delimiter_{delimiter} {
  if (kind == TypeKind::kArray) {
    read_array(text);
  } else if (kind == TypeKind::kComposite) {
    read_fields(text);
  } else {
    read_ranges(text);
  }
}

NestedText::NestedText(const TypeShape& shape, const TypeNode& type, std::string_view text)
    : NestedText{type.kind, text, type.kind == TypeKind::kArray ? type_of_part(shape, type, 0).delimiter : ','} {}

void NestedText::read_array(std::string_view rest) {
  const std::string marks{'{', '}', delimiter_};
  while (!rest.starts_with('{')) marks_.back() += take_character(rest);  // Its bounds.
  while (!rest.empty()) {
    if (marks.find(rest.front()) != std::string::npos) {
      marks_.back() += take_character(rest);
      continue;
    }
    parts.push_back(read_part(rest, marks));
    marks_.emplace_back();
  }
}

void NestedText::read_ranges(std::string_view rest) {
  while (!rest.empty()) {
    const char mark = take_character(rest);
    marks_.back() += mark;
    if (mark != '[' && mark != '(') continue;
    for (const std::string_view ends : {",", "])"}) {
      parts.push_back(read_part(rest, ends));
      marks_.emplace_back(1, take_character(rest));
    }
  }
}

void NestedText::read_fields(std::string_view rest) {
  if (take_character(rest) != '(') throw Malformed{"the text of a composite lacks its parenthesis"};
  for (char mark = ','; mark == ','; mark = take_character(rest)) parts.push_back(read_part(rest, ",)"));
  if (!rest.empty()) throw Malformed{"the text of a composite goes on after its end"};
}

NestedText::Part NestedText::read_part(std::string_view& rest, std::string_view ends) const {
  const std::size_t size_before = rest.size();
  std::string text;
  for (bool in_quotes = false; in_quotes || rest.empty() || ends.find(rest.front()) == std::string_view::npos;) {
    const char next = take_character(rest);
    if (next == '\\' || (next == '"' && in_quotes && rest.starts_with('"'))) {
      text += take_character(rest);
    } else if (next == '"') {
      in_quotes = !in_quotes;
    } else {
      text += next;
    }
  }
  const bool is_bare = size_before - rest.size() == text.size();
  if (is_bare && text == (kind_ == TypeKind::kArray ? "NULL" : "")) return std::nullopt;
  return text;
}

void NestedText::append_part(const Part& part, std::string& out) const {
  const bool in_array = kind_ == TypeKind::kArray;
  if (!part) {
    out += in_array ? "NULL" : "";
    return;
  }
  const std::string marks = in_array                        ? std::string{'{', '}', delimiter_}
                            : kind_ == TypeKind::kComposite ? "(),"
                                                            : "()[],";
  if (!part->empty() && part->find_first_of(marks + "\"\\ \t\n\r\v\f") == std::string::npos &&
      !(in_array && equal_ignoring_case(*part, "null"))) {
    out += *part;
    return;
  }
  out += '"';
  for (const char c : *part) {
    if (c == '"' || c == '\\') out += in_array ? '\\' : c;
    out += c;
  }
  out += '"';
}

std::string NestedText::text() const {
  const bool is_composite = kind_ == TypeKind::kComposite;
  std::string out = is_composite ? "(" : marks_.front();
  for (std::size_t index = 0; index < parts.size(); ++index) {
    if (is_composite && index > 0) out += ',';
    append_part(parts[index], out);
    if (!is_composite) out += marks_.at(index + 1);
  }
  if (is_composite) out += ')';
  return out;
}

const TypeNode& type_of_part(const TypeShape& shape, const TypeNode& whole, std::size_t part) {
  const std::size_t place = whole.kind == TypeKind::kComposite ? part : 0;
  if (place >= whole.parts.size()) throw Malformed{"a value has more fields than its type"};
  return shape[whole.parts[place].type];
}

}  // namespace redogate
