#include "extract/sources/postgres_wal/dictionary/node_tree.h"

#include <algorithm>
#include <charconv>

#include "extract/sources/postgres_wal/dictionary/catalogs.h"

namespace redogate::extract {
namespace {

constexpr int kDeepestTree = 400;

[[noreturn]] void throw_unknown_form() { throw Underivable{"an expression of an unknown form"}; }

std::int64_t number_in(Bytes word) {
  std::int64_t number = 0;
  if (std::from_chars(word.begin(), word.end(), number).ec != std::errc{}) throw_unknown_form();
  return number;
}

class Parser {
 public:
  explicit Parser(Bytes text) : rest_{text} {}

  Node value(Bytes token, int depth) {
    if (depth > kDeepestTree) throw Underivable{"an expression that is nested too deeply"};
    if (token == "{") return fields(depth + 1);
    if (token != "(") return {token == "<>" ? Bytes{} : token};
    Node list;
    for (token = next(); token != ")"; token = next()) list.items.push_back(value(token, depth + 1));
    return list;
  }

  Bytes next() {
    constexpr std::string_view kBrackets = "{}()";
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (rest_.empty()) throw_unknown_form();
    const auto ends_word = [&](char c) { return c == ' ' || kBrackets.find(c) != Bytes::npos; };
    std::size_t size = 0;
    while (size < rest_.size() && !ends_word(rest_[size])) size += rest_[size] == '\\' ? 2U : 1U;
    const Bytes token = rest_.substr(0, std::max<std::size_t>(size, 1));
    rest_.remove_prefix(token.size());
    return token;
  }

 private:
  Node fields(int depth) {
    Node node{next()};
    for (Bytes token = next(); token != "}"; token = next()) {
      if (token.starts_with(':')) {
        node.items.emplace_back(value(next(), depth)).label = token.substr(1);
      } else if (token == "[") {
        for (token = next(); token != "]"; token = next()) node.datum += static_cast<char>(number_in(token));
      }
    }
    return node;
  }

  Bytes rest_;
};

void append_fingerprint(const Node& node, std::string& out) {
  if (node.label == "location" || node.label == "list_start" || node.label == "list_end") return;
  out.append(node.word).append(node.datum) += '(';
  for (const Node& item : node.items) append_fingerprint(item, out);
  out += ')';
}

void collect_classes(const Node& node, std::vector<Oid>& classes) {
  if (node.word == "CONST" && node.oid("consttype") == kClassReference && node.datum.size() >= sizeof(Oid))
    classes.push_back(load<Oid>(node.datum.data()));
  for (const Node& item : node.items) collect_classes(item, classes);
}

}  // namespace

const Node* Node::find(std::string_view field) const {
  const auto found = std::ranges::find(items, field, &Node::label);
  return found == items.end() ? nullptr : &*found;
}

const Node& Node::operator[](std::string_view field) const {
  if (const Node* found = find(field)) return *found;
  throw_unknown_form();
}

const Node& Node::item(std::size_t index) const {
  if (index >= items.size()) throw_unknown_form();
  return items[index];
}

std::int64_t Node::number(std::string_view field) const { return number_in((*this)[field].word); }

Node parse_node_tree(Bytes text) {
  if (text == kTreeOutOfLine) throw Underivable{"an expression that is too long to be kept in its catalog's row"};
  Parser parser{text};
  return parser.value(parser.next(), 0);
}

Node without_implicit_casts(Node node) {
  constexpr std::int64_t kImplicit = 2;  // COERCE_IMPLICIT_CAST
  for (const char* field : {"funcformat", "relabelformat", "coerceformat", "coercionformat"}) {
    if (node.find(field) == nullptr || node.number(field) != kImplicit) continue;
    return without_implicit_casts(node.word == "FUNCEXPR" ? node["args"].item(0) : node["arg"]);
  }
  return node;
}

std::string fingerprint_of(Bytes text) {
  try {
    const Node root = text.empty() ? Node{} : parse_node_tree(text);
    std::string fingerprint;
    append_fingerprint(without_implicit_casts(root), fingerprint);
    return fingerprint;
  } catch (const Underivable&) {
    return std::string{text};
  }
}

std::vector<Oid> classes_in_tree(Bytes text) {
  try {
    std::vector<Oid> classes;
    collect_classes(parse_node_tree(text), classes);
    return classes;
  } catch (const Underivable&) {
    return {};
  }
}

std::vector<std::int16_t> columns_in_tree(Bytes text) {
  constexpr std::string_view kMark = " :varattno ";
  std::vector<std::int16_t> columns;
  for (std::size_t at = text.find(kMark); at != Bytes::npos; at = text.find(kMark, at + 1))
    std::from_chars(text.begin() + at + kMark.size(), text.end(), columns.emplace_back());
  return columns;
}

}  // namespace redogate::extract
