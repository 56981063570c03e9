// Prints a stored expression tree without recursion: a chain of n ORs is n levels deep, and real ones are long.
#pragma once

#include <iterator>
#include <string>
#include <variant>
#include <vector>

#include "extract/sources/postgres_wal/datum/text_limit.h"

namespace redogate::extract {

// A node's text from left to right, with its children standing in for theirs.
template <typename Node>
using Pieces = std::vector<std::variant<std::string, Node>>;

template <typename Node>
Pieces<Node> between(std::string before, Pieces<Node> pieces, std::string after) {
  pieces.emplace(pieces.begin(), std::move(before));
  pieces.emplace_back(std::move(after));
  return pieces;
}

// `most_nodes` is what the stored value has room for. It stops links that go in a circle or share a child.
template <typename Node, std::invocable<const Node&> Expand>
void append_tree(const Node& root, std::size_t most_nodes, const Expand& pieces_of, std::string& out) {
  Pieces<Node> waiting{root};
  std::size_t nodes = 1;
  std::size_t length = out.size();
  while (!waiting.empty()) {
    const auto piece = std::move(waiting.back());
    waiting.pop_back();
    if (const auto* text = std::get_if<std::string>(&piece)) {
      out += *text;
      continue;
    }
    Pieces<Node> pieces = pieces_of(std::get<Node>(piece));
    for (const auto& part : pieces) {
      const auto* text = std::get_if<std::string>(&part);
      if (text != nullptr) {
        length += text->size();
      } else {
        ++nodes;
      }
    }
    if (nodes > most_nodes) throw Malformed{"an expression links to more items than it holds"};
    check_text_length(length);
    waiting.insert(waiting.end(), std::make_move_iterator(pieces.rbegin()), std::make_move_iterator(pieces.rend()));
  }
}

}  // namespace redogate::extract
