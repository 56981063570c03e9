#include "extract/datum/text_search.h"

#include <fmt/core.h>

#include "extract/datum/tree_text.h"

namespace redogate::extract {
namespace {

void append_lexeme(Bytes lexemes, std::size_t offset, std::size_t length, std::string& out) {
  out += '\'';
  for (const char c : ByteReader{bytes_from(lexemes, offset, "a lexeme")}.take(length, "a lexeme"))
    out.append(c == '\'' || c == '\\' ? 2 : 1, c);
  out += '\'';
}

void append_lexeme_positions(ByteReader positions, std::string& out) {
  const auto count = positions.read<std::uint16_t>("a lexeme's positions");
  for (std::uint16_t index = 0; index < count; ++index) {
    const auto position = positions.read<std::uint16_t>("a lexeme's position");
    out += index == 0 ? ':' : ',';
    out += std::to_string(position & 0x3FFF);
    if (const int weight = position >> 14; weight != 0) out += "DCBA"[weight];
  }
}

constexpr std::size_t kQueryItemBytes = 12;

enum class Binding : std::uint8_t { kOr, kAnd, kPhrase, kNot };  // From loose to tight.

struct Term {
  std::size_t index;
  Binding weakest_bare;  // An operator that binds less tightly needs parentheses here.
};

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

// An operator's right or only operand is the next item.
Pieces<Term> operator_pieces(ByteReader item, const Term& term) {
  enum : std::uint8_t { kNot = 1, kAnd, kOr, kPhrase };
  const auto kind = item.read<std::uint8_t>("a tsquery's operator");
  const auto distance = item.read<std::int16_t>("a phrase's distance");
  const std::size_t left = term.index + item.read<std::uint32_t>("an operator's left side");
  const auto infix = [&](Binding binding, std::string sign, Binding on_right) {
    const Pieces<Term> pieces{Term{left, binding}, std::move(sign), Term{term.index + 1, on_right}};
    return binding < term.weakest_bare ? between("( ", pieces, " )") : pieces;
  };
  switch (kind) {
    case kNot: return {"!", Term{term.index + 1, Binding::kNot}};
    case kAnd: return infix(Binding::kAnd, " & ", Binding::kAnd);
    case kOr: return infix(Binding::kOr, " | ", Binding::kOr);
    case kPhrase:  // Not associative, so another on its right keeps its parentheses.
      return infix(Binding::kPhrase, distance == 1 ? " <-> " : fmt::format(" <{}> ", distance), Binding::kNot);
    default: throw Malformed{"a tsquery has an unknown operator"};
  }
}

}  // namespace

// An entry has, from the lowest bit: whether positions follow the lexeme, 11 bits of length and 20 of offset.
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
  enum : std::uint8_t { kOperand = 1, kOperator };
  const std::size_t count = stored.read<std::uint32_t>("a tsquery's size");
  if (count == 0) return;
  const Bytes items = stored.take(count * kQueryItemBytes, "a tsquery's items");
  const auto pieces_of = [&](const Term& term) -> Pieces<Term> {
    ByteReader item{bytes_from(items, term.index * kQueryItemBytes, "a tsquery's item")};
    switch (item.read<std::uint8_t>("a tsquery's item")) {
      case kOperand: return {operand_text(item, stored.rest())};
      case kOperator: return operator_pieces(item, term);
      default: throw Malformed{"a tsquery has an unknown item"};
    }
  };
  append_tree(Term{0, Binding::kOr}, count, pieces_of, out);
}

}  // namespace redogate::extract
