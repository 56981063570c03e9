// A JsonPathItem is stored as its kind (JsonPathItemType), a link to the accessor that follows it, and whatever its
// kind needs. A link is the distance from the item's first byte, or 0 for none. Kinds keep their numbers between
// versions; new ones come at the end.
#include "extract/sources/postgres_wal/datum/jsonpath.h"

#include <fmt/core.h>

#include <array>
#include <optional>

#include "common/base/json.h"
#include "extract/sources/postgres_wal/datum/stored_numeric.h"
#include "extract/sources/postgres_wal/datum/tree_text.h"
#include "extract/sources/postgres_wal/datum/tuple.h"

namespace redogate::extract {
namespace {

enum class Form : std::uint8_t {
  kWord,
  kString,
  kNumber,
  kBoolean,
  kInfix,
  kSign,
  kCall,  // Its arguments are optional.
  kCallOfTwo,
  kSubscripts,
  kLevels,
  kRegex,
  kNeverStored,
};

// From loose to tight.
enum class Binding : std::uint8_t { kOr, kAnd, kComparison, kSum, kProduct, kSign, kOther };

struct Kind {
  Form form;
  std::string_view text{};
  Binding binding = Binding::kOther;
  std::string_view closing = ")";
};

// In the order of JsonPathItemType, from jpiNull on.
constexpr auto kKinds = std::to_array<Kind>({
    {Form::kWord, "null"},
    {Form::kString},
    {Form::kNumber},
    {Form::kBoolean},
    {Form::kInfix, " && ", Binding::kAnd},
    {Form::kInfix, " || ", Binding::kOr},
    {Form::kCall, "!("},
    {Form::kCall, "(", Binding::kOther, ") is unknown"},
    {Form::kInfix, " == ", Binding::kComparison},
    {Form::kInfix, " != ", Binding::kComparison},
    {Form::kInfix, " < ", Binding::kComparison},
    {Form::kInfix, " > ", Binding::kComparison},
    {Form::kInfix, " <= ", Binding::kComparison},
    {Form::kInfix, " >= ", Binding::kComparison},
    {Form::kInfix, " + ", Binding::kSum},
    {Form::kInfix, " - ", Binding::kSum},
    {Form::kInfix, " * ", Binding::kProduct},
    {Form::kInfix, " / ", Binding::kProduct},
    {Form::kInfix, " % ", Binding::kProduct},
    {Form::kSign, "+", Binding::kSign},
    {Form::kSign, "-", Binding::kSign},
    {Form::kWord, "[*]"},
    {Form::kWord, ".*"},
    {Form::kSubscripts},
    {Form::kLevels},
    {Form::kString, "."},
    {Form::kWord, "@"},
    {Form::kWord, "$"},
    {Form::kString, "$"},
    {Form::kCall, "?("},
    {Form::kCall, "exists ("},
    {Form::kWord, ".type()"},
    {Form::kWord, ".size()"},
    {Form::kWord, ".abs()"},
    {Form::kWord, ".floor()"},
    {Form::kWord, ".ceiling()"},
    {Form::kWord, ".double()"},
    {Form::kCall, ".datetime("},
    {Form::kWord, ".keyvalue()"},
    {Form::kNeverStored},
    {Form::kWord, "last"},
    {Form::kInfix, " starts with ", Binding::kComparison},
    {Form::kRegex, " like_regex "},
    {Form::kWord, ".bigint()"},
    {Form::kWord, ".boolean()"},
    {Form::kWord, ".date()"},
    {Form::kCallOfTwo, ".decimal("},
    {Form::kWord, ".integer()"},
    {Form::kWord, ".number()"},
    {Form::kWord, ".string()"},
    {Form::kCall, ".time("},
    {Form::kCall, ".time_tz("},
    {Form::kCall, ".timestamp("},
    {Form::kCall, ".timestamp_tz("},
});

struct Place {
  std::size_t offset;
  std::optional<Binding> enclosed_up_to{};  // Operators that bind no tighter than this get parentheses here.
};

class Item {
 public:
  Item(Bytes items, const Place& place) : place_{place}, fields_{bytes_from(items, place.offset, "a jsonpath's item")} {
    const auto number = fields_.read<std::uint8_t>("a jsonpath's item");
    if (number >= kKinds.size()) throw Malformed{fmt::format("a jsonpath has an item of the unknown kind {}", number)};
    kind_ = kKinds[number];
    fields_.skip(3 - place.offset % 4, "a jsonpath's padding");  // The kind is not aligned; what follows it is.
    accessor_ = link();
  }

  Pieces<Place> pieces(bool bare_numbers) {
    Pieces<Place> all = own_pieces();
    if (!accessor_) return all;
    if (kind_.form == Form::kNumber && !bare_numbers) all = between("(", std::move(all), ")");
    all.emplace_back(*accessor_);
    return all;
  }

 private:
  std::uint32_t field() { return fields_.read<std::uint32_t>("a field of a jsonpath's item"); }

  std::optional<Place> link() {
    const std::uint32_t distance = field();
    return distance == 0 ? std::nullopt : std::optional{Place{place_.offset + distance}};
  }

  Place required_link() {
    const auto place = link();
    if (!place) throw Malformed{"a jsonpath lacks an operand"};
    return *place;
  }

  Place operand() { return {required_link().offset, kind_.binding}; }

  // Before an accessor the server may leave the parentheses out, and so print another path than it holds.
  Pieces<Place> as_operator(Pieces<Place> pieces) const {
    return accessor_ || kind_.binding <= place_.enclosed_up_to ? between("(", std::move(pieces), ")") : pieces;
  }

  std::string text_and_string() {
    std::string text{kind_.text};
    append_json_string(fields_.take(field(), "a jsonpath's string"), text);
    return text;
  }

  std::string number() {
    const Bytes stored = fields_.take(varlena_bytes(fields_.rest()), "a jsonpath's number");
    std::string text;
    append_numeric_text(numeric_from_stored(bytes_from(stored, varlena_header::kLongBytes, "a jsonpath's number")),
                        text);
    return text;
  }

  Pieces<Place> call(int most_arguments) {
    Pieces<Place> arguments;
    for (int index = 0; index < most_arguments; ++index) {
      const auto argument = link();
      if (!argument) continue;
      if (index > 0) arguments.emplace_back(",");
      arguments.emplace_back(*argument);
    }
    return between(std::string{kind_.text}, std::move(arguments), std::string{kind_.closing});
  }

  Pieces<Place> subscripts() {
    Pieces<Place> list;
    for (std::uint32_t left = field(); left > 0; --left) {
      list.emplace_back(required_link());
      if (const auto upper = link()) list.insert(list.end(), {" to ", *upper});
      if (left > 1) list.emplace_back(",");
    }
    return between("[", std::move(list), "]");
  }

  std::string levels() {
    const auto level = [&] {
      const std::uint32_t depth = field();
      return depth == UINT32_MAX ? "last" : std::to_string(depth);
    };
    const std::string from = level();
    const std::string to = level();
    if (from == "0" && to == "last") return ".**";
    return fmt::format(".**{{{}}}", from == to ? from : from + " to " + to);
  }

  Pieces<Place> regex() {
    const std::uint32_t bits = field();  // JSP_REGEX_ICASE, _DOTALL, _MLINE, _WSPACE and _QUOTE, from the lowest.
    const Place subject = operand();
    std::string flags;
    for (int bit = 0; bit < 5; ++bit) {
      if ((bits >> bit & 1) != 0) flags += "ismxq"[bit];
    }
    return {subject, text_and_string() + (bits == 0 ? "" : fmt::format(" flag \"{}\"", flags))};
  }

  Pieces<Place> own_pieces() {
    const std::string text{kind_.text};
    switch (kind_.form) {
      using enum Form;
      case kWord: return {text};
      case kString: return {text_and_string()};
      case kNumber: return {number()};
      case kBoolean: return {fields_.read<std::uint8_t>("a jsonpath's boolean") != 0 ? "true" : "false"};
      case kInfix: return as_operator({operand(), text, operand()});
      case kSign: return as_operator({text, operand()});
      case kCall: return call(1);
      case kCallOfTwo: return call(2);
      case kSubscripts: return subscripts();
      case kLevels: return {levels()};
      case kRegex: return as_operator(regex());
      case kNeverStored: break;
    }
    throw Malformed{"a jsonpath has an item that is never stored"};
  }

  Place place_;
  ByteReader fields_;
  Kind kind_{};
  std::optional<Place> accessor_;
};

void append_json_path_as(bool bare_numbers, ByteReader& stored, std::string& out) {
  constexpr std::uint32_t kLax = 0x8000'0000;  // JSONPATH_LAX
  constexpr std::uint32_t kVersion = 1;        // JSONPATH_VERSION
  constexpr std::size_t kSmallestItemBytes = 5;
  const auto header = stored.read<std::uint32_t>("a jsonpath's header");
  if ((header & ~kLax) != kVersion) throw Malformed{"a jsonpath has an unknown version"};
  if ((header & kLax) == 0) out += "strict ";
  const Bytes items = stored.rest();
  const auto pieces_of = [&](const Place& place) { return Item{items, place}.pieces(bare_numbers); };
  append_tree(Place{0, Binding::kOther}, items.size() / kSmallestItemBytes, pieces_of, out);
}

}  // namespace

void append_jsonpath(ByteReader& stored, std::string& out) { append_json_path_as(false, stored, out); }
void append_jsonpath_with_bare_numbers(ByteReader& stored, std::string& out) { append_json_path_as(true, stored, out); }

}  // namespace redogate::extract
