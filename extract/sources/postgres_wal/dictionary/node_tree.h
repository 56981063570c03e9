// The form in which the catalogs store an expression, pg_node_tree: {OPEXPR :opno 96 :args ({VAR ...} {CONST ...})}.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/base/bytes.h"

namespace redogate::extract {

// Something for which no SQL can be made. what() names it: "function public.f".
struct Underivable : std::runtime_error {
  using runtime_error::runtime_error;
};

// The parameters leave out what it is about, so the server's SQL would be of no use either.
struct LeftOut : Underivable {
  using Underivable::Underivable;
};

// A node, a list or a plain word. It borrows the tree's text. All throw Underivable.
struct Node {
  Bytes word{};   // A node's kind, or the word itself. Empty for a list, and for nothing.
  Bytes label{};  // The field that this is the value of.
  std::vector<Node> items{};
  std::string datum{};  // The bytes of a constant.

  const Node* find(std::string_view field) const;
  const Node& operator[](std::string_view field) const;
  const Node& item(std::size_t index) const;
  std::int64_t number(std::string_view field) const;
  std::uint32_t oid(std::string_view field) const { return static_cast<std::uint32_t>(number(field)); }
  bool flag(std::string_view field) const { return (*this)[field].word == "true"; }
};

Node parse_node_tree(Bytes text);

Node without_implicit_casts(Node node);  // Those around the whole of it.

// Equal for one expression, wherever it stood in its statement and whatever type its result was given.
std::string fingerprint_of(Bytes text);

std::vector<std::uint32_t> classes_in_tree(Bytes text);  // Its regclass constants; none if it cannot be read.
std::vector<std::int16_t> columns_in_tree(Bytes text);   // In the order in which it names them.

}  // namespace redogate::extract
