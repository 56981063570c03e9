#include "extract/sources/postgres_wal/datum/ltree.h"

#include <fmt/core.h>

#include "extract/sources/postgres_wal/datum/tree_text.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kAlignment = 8;

// LVAR_SUBLEXEME, LVAR_INCASE and LVAR_ANYEND, from the highest bit down.
void append_modifiers(std::uint8_t flags, std::string& out) {
  for (int index = 0; index < 3; ++index) {
    if ((flags & 4 >> index) != 0) out += "%@*"[index];
  }
}

// lquery_variant
void append_alternative(ByteReader& level, std::string& out) {
  level.skip(4, "a label's checksum");
  const std::size_t length = level.read<std::uint16_t>("a label's size");
  const auto flags = level.read<std::uint8_t>("a label's flags");
  out += level.take(align_up(length, kAlignment) + 1, "a label").substr(0, length);
  append_modifiers(flags, out);
}

std::string repetition_text(std::uint16_t least, std::uint16_t most) {
  if (least == most) return fmt::format("{{{}}}", least);
  return fmt::format("{{{},{}}}", least == 0 ? "" : std::to_string(least),
                     most == UINT16_MAX ? "" : std::to_string(most));
}

// lquery_level
void append_level(ByteReader level, std::string& out) {
  enum : std::uint8_t { kNegated = 0x10, kRepeated = 0x20 };  // LQL_NOT, LQL_COUNT
  level.skip(2, "a level's size");
  const auto flags = level.read<std::uint16_t>("a level's flags");
  const auto alternatives = level.read<std::uint16_t>("a level's labels");
  const auto least = level.read<std::uint16_t>("a level's repetition");
  const std::string repetition = repetition_text(least, level.read<std::uint16_t>("a level's repetition"));
  level.skip(6, "a level's padding");
  if (alternatives == 0) {
    out += repetition == "{,}" ? "*" : "*" + repetition;
    return;
  }
  if ((flags & kNegated) != 0) out += '!';
  for (std::uint16_t index = 0; index < alternatives; ++index) {
    if (index > 0) out += '|';
    append_alternative(level, out);
  }
  if ((flags & kRepeated) != 0) out += repetition;
}

constexpr std::size_t kQueryItemBytes = 12;  // ITEM

enum class Under : std::uint8_t { kNothing, kInfix, kNot };

struct Term {
  std::size_t index;
  Under under;
};

// An operator's right or only operand is the next item.
Pieces<Term> term_pieces(Bytes items, Bytes words, const Term& term) {
  enum : std::uint8_t { kWord = 2, kOperator };  // VAL, OPR
  ByteReader item{bytes_from(items, term.index * kQueryItemBytes, "an ltxtquery's item")};
  const auto kind = item.read<std::uint16_t>("an ltxtquery's item");
  const std::size_t left = term.index + item.read<std::uint16_t>("an operator's left side");
  const auto sign = item.read<std::int32_t>("an ltxtquery's operator");
  if (kind == kWord) {
    const auto flags = item.read<std::uint8_t>("a word's flags");
    const auto length = item.read<std::uint8_t>("a word's size");
    std::string text{
        ByteReader{bytes_from(words, item.read<std::uint16_t>("a word's place"), "a word")}.take(length, "a word")};
    append_modifiers(flags, text);
    return {text};
  }
  if (kind != kOperator || (sign != '!' && sign != '&' && sign != '|'))
    throw Malformed{"an ltxtquery has an unknown item"};
  const Pieces<Term> pieces = sign == '!' ? Pieces<Term>{"!", Term{term.index + 1, Under::kNot}}
                                          : Pieces<Term>{Term{left, Under::kInfix}, sign == '&' ? " & " : " | ",
                                                         Term{term.index + 1, Under::kInfix}};
  const bool enclosed = term.under == Under::kNot || (term.under == Under::kInfix && sign == '|');
  return enclosed ? between("( ", pieces, " )") : pieces;
}

}  // namespace

void append_ltree(ByteReader& stored, std::string& out) {
  const auto count = stored.read<std::uint16_t>("an ltree's size");
  stored.skip(2, "an ltree's padding");
  for (std::uint16_t index = 0; index < count; ++index) {
    if (index > 0) out += '.';
    const std::size_t length = stored.read<std::uint16_t>("a label's size");
    out += stored.take(align_up(length + 2, kAlignment) - 2, "a label").substr(0, length);
  }
}

void append_lquery(ByteReader& stored, std::string& out) {
  const auto count = stored.read<std::uint16_t>("an lquery's size");
  stored.skip(10, "an lquery's header");
  for (std::uint16_t index = 0; index < count; ++index) {
    if (index > 0) out += '.';
    const std::size_t size = read_at<std::uint16_t>(stored.rest(), 0, "a level's size");
    append_level(ByteReader{stored.take(align_up(size, kAlignment), "a level")}, out);
  }
}

void append_ltxtquery(ByteReader& stored, std::string& out) {
  const std::size_t count = stored.read<std::uint32_t>("an ltxtquery's size");
  const Bytes items = stored.take(count * kQueryItemBytes, "an ltxtquery's items");
  const auto pieces_of = [&](const Term& term) { return term_pieces(items, stored.rest(), term); };
  append_tree(Term{0, Under::kNothing}, count, pieces_of, out);
}

}  // namespace redogate::extract
