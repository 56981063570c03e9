#include "extract/sources/postgres_wal/datum/text_search.h"

#include <fmt/core.h>

#include "extract/sources/postgres_wal/datum/tree_text.h"

namespace redogate::extract {
namespace {

void append_lexeme(Bytes lexemes, std::size_t offset, std::size_t length, std::string& out) {
  out += '\'';
  for (const char c : ByteReader{bytes_from(lexemes, offset, "a lexeme")}.take(length, "a lexeme"))
    out.append(c == '\'' || c == '\\' ? 2 : 1, c);
  out += '\'';
}

// WordEntryPosVector. Each WordEntryPos has 2 bits of weight above 14 of position.
void append_lexeme_positions(ByteReader positions, std::string& out) {
  const auto count = positions.read<std::uint16_t>("a lexeme's positions");
  for (std::uint16_t index = 0; index < count; ++index) {
    const auto position = positions.read<std::uint16_t>("a lexeme's position");
    out += index == 0 ? ':' : ',';
    out += std::to_string(position & 0x3FFF);
    if (const int weight = position >> 14; weight != 0) out += "DCBA"[weight];
  }
}

constexpr std::size_t kTsqueryItemBytes = 12;  // QueryItem

enum class OperatorRank : std::uint8_t { kOr, kAnd, kPhrase, kNot };  // From loose to tight.

struct QueryTerm {
  std::size_t index;
  OperatorRank weakest_bare;  // An operator that binds less tightly needs parentheses here.
};

// QueryOperand, after its type. Its last word has 20 bits of distance above 12 of length.
std::string operand_text(ByteReader item, Bytes lexemes) {
  const auto weights = item.read<std::uint8_t>("an operand's weights");
  const bool is_prefix = item.read<std::uint8_t>("an operand's prefix mark") != 0;
  item.skip(5, "an operand's checksum");
  const auto place = item.read<std::uint32_t>("an operand's place");
  std::string text;
  append_lexeme(lexemes, place >> 12, place & 0xFFF, text);
  if (is_prefix || weights != 0) text += is_prefix ? ":*" : ":";
  for (int letter = 0; letter < 4; ++letter) {
    if ((weights & 8 >> letter) != 0) text += "ABCD"[letter];
  }
  return text;
}

enum : std::uint8_t { kOperand = 1, kOperator };  // QI_VAL, QI_OPR
enum : std::uint8_t {
  kNotOperator = 1,
  kAndOperator,
  kOrOperator,
  kPhraseOperator
};  // OP_NOT, OP_AND, OP_OR, OP_PHRASE

// An operator's right or only operand is the next item. The parser groups from the left, so an operator on the right of
// its like keeps its parentheses, though the server prints none for & and |.
Pieces<QueryTerm> operator_pieces(std::uint8_t kind, std::int16_t distance, std::size_t left, const QueryTerm& term) {
  const auto infix = [&](OperatorRank binding, std::string sign, OperatorRank on_right) {
    const Pieces<QueryTerm> pieces{QueryTerm{left, binding}, std::move(sign), QueryTerm{term.index + 1, on_right}};
    return binding < term.weakest_bare ? between("( ", pieces, " )") : pieces;
  };
  switch (kind) {
    case kNotOperator: return {"!", QueryTerm{term.index + 1, OperatorRank::kNot}};
    case kAndOperator: return infix(OperatorRank::kAnd, " & ", OperatorRank::kPhrase);
    case kOrOperator: return infix(OperatorRank::kOr, " | ", OperatorRank::kAnd);
    case kPhraseOperator:
      return infix(OperatorRank::kPhrase, distance == 1 ? " <-> " : fmt::format(" <{}> ", distance),
                   OperatorRank::kNot);
    default: throw Malformed{"a tsquery has an unknown operator"};
  }
}

// QueryOperator, after its type.
Pieces<QueryTerm> operator_pieces(ByteReader item, const QueryTerm& term) {
  const auto kind = item.read<std::uint8_t>("a tsquery's operator");
  const auto distance = item.read<std::int16_t>("a phrase's distance");
  return operator_pieces(kind, distance, term.index + item.read<std::uint32_t>("an operator's left side"), term);
}

// Takes the last of the operands in a tsquery's text. Each is in quotes, which double within it, and marks may follow.
std::string take_last_operand(std::string_view& text) {
  const std::size_t close = text.rfind('\'');
  std::size_t open = close;
  for (;;) {
    open = open == 0 || open == text.npos ? text.npos : text.rfind('\'', open - 1);
    if (open == text.npos) throw Malformed{"a tsquery's text lacks an operand"};
    const bool is_doubled = open > 0 && text[open - 1] == '\'';
    if (!is_doubled) break;
    --open;
  }
  std::string operand{text.substr(open, text.find(' ', close) - open)};
  text = text.substr(0, open);
  return operand;
}

}  // namespace

// TSVectorData. A WordEntry has, from the lowest bit: whether positions follow the lexeme, 11 bits of length and 20 of
// offset.
void append_tsvector(ByteReader& stored, std::string& out) {
  const std::size_t count = stored.read<std::uint32_t>("a tsvector's size");
  ByteReader entries{stored.take(count * 4, "a tsvector's entries")};
  const Bytes lexemes = stored.rest();
  while (!entries.done()) {
    const auto entry = entries.read<std::uint32_t>("a tsvector's entry");
    const std::size_t length = entry >> 1 & 0x7FF;
    const std::size_t offset = entry >> 12;
    append_lexeme(lexemes, offset, length, out);
    if ((entry & 1) != 0)
      append_lexeme_positions(ByteReader{bytes_from(lexemes, align_up(offset + length, 2), "a lexeme's positions")},
                              out);
    if (!entries.done()) out += ' ';
    check_text_length(out.size());
  }
}

void append_tsquery(ByteReader& stored, std::string& out) {
  const std::size_t count = stored.read<std::uint32_t>("a tsquery's size");
  if (count == 0) return;
  const Bytes items = stored.take(count * kTsqueryItemBytes, "a tsquery's items");
  const auto pieces_of = [&](const QueryTerm& term) -> Pieces<QueryTerm> {
    ByteReader item{bytes_from(items, term.index * kTsqueryItemBytes, "a tsquery's item")};
    switch (item.read<std::uint8_t>("a tsquery's item")) {
      case kOperand: return {operand_text(item, stored.rest())};
      case kOperator: return operator_pieces(item, term);
      default: throw Malformed{"a tsquery has an unknown item"};
    }
  };
  append_tree(QueryTerm{0, OperatorRank::kOr}, count, pieces_of, out);
}

// tsquerysend lists the items in their stored order: an operator, its right side, its left side. It does not say where
// a left side begins, but that follows: after each operand comes the left side of the latest operator that lacks one.
std::string regrouped_tsquery(std::string_view text, Bytes wire) {
  struct Item {
    std::string operand{};
    std::uint8_t kind = 0;
    std::int16_t distance = 0;
    std::size_t left = 0;
  };
  ByteReader reader{wire};
  std::vector<Item> items;
  std::vector<std::size_t> lacking;
  for (auto count = reader.read_big_endian<std::uint32_t>("a tsquery's size"); count > 0; --count) {
    Item& item = items.emplace_back();
    if (reader.read<std::uint8_t>("a tsquery's item") == kOperator) {
      item.kind = reader.read<std::uint8_t>("a tsquery's operator");
      if (item.kind == kPhraseOperator) item.distance = reader.read_big_endian<std::int16_t>("a phrase's distance");
      if (item.kind != kNotOperator) lacking.push_back(items.size() - 1);
      continue;
    }
    reader.skip(2, "an operand's marks");
    while (reader.read<char>("a lexeme") != 0) continue;
    item.operand = take_last_operand(text);
    if (lacking.empty()) break;
    items[lacking.back()].left = items.size();
    lacking.pop_back();
  }
  const auto pieces_of = [&](const QueryTerm& term) -> Pieces<QueryTerm> {
    if (term.index >= items.size()) throw Malformed{"a tsquery lacks an item"};
    const Item& item = items[term.index];
    if (!item.operand.empty()) return {item.operand};
    return operator_pieces(item.kind, item.distance, item.left, term);
  };
  std::string out;
  if (!items.empty()) append_tree(QueryTerm{0, OperatorRank::kOr}, items.size(), pieces_of, out);
  return out;
}

}  // namespace redogate::extract
