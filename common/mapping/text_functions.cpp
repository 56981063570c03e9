// The functions of strings and dates. Positions and lengths count characters.
#include <fmt/core.h>

#include <array>
#include <charconv>
#include <clocale>
#include <cwctype>

#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/mapping/call.h"
#include "common/mapping/date_format.h"
#include "common/mapping/decimal.h"

namespace redogate {
namespace {

using enum Formula::Type;
using Texts = std::span<const std::string>;

constexpr std::size_t kLongestResult = kGiB;
constexpr std::int64_t kWidestNumber = 1000;

Operand number(std::int64_t value) { return Operand::of(std::to_string(value)); }
Operand order(int difference) { return number(difference < 0 ? -1 : difference > 0 ? 1 : 0); }

// Without its fraction. One out of range counts as the nearest in it.
std::int64_t whole(const std::string& text) {
  std::int32_t value = 0;
  const bool fits = std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc{};
  return fits ? value : text.starts_with('-') ? INT32_MIN : INT32_MAX;
}

std::int64_t length_of(std::string_view text) {
  return std::ranges::count_if(text, std::not_fn(continues_utf8_character));
}

// Where the character after the first `count` begins.
std::size_t offset_of(std::string_view text, std::int64_t count) {
  std::size_t offset = 0;
  for (; offset < text.size(); ++offset) {
    if (!continues_utf8_character(text[offset]) && count-- <= 0) break;
  }
  return offset;
}

Operand extract_part(Texts values) {
  const std::size_t first = offset_of(values[0], whole(values[1]) - 1);
  return Operand::of(values[0].substr(first, std::max(offset_of(values[0], whole(values[2])), first) - first));
}

Operand find_part(Texts values) {
  const std::size_t found =
      values[0].find(values[1], values.size() > 2 ? offset_of(values[0], whole(values[2]) - 1) : 0);
  return number(found == std::string::npos ? 0 : length_of(std::string_view{values[0]}.substr(0, found)) + 1);
}

// In one pass, so that no replacement is replaced again.
template <typename Take>
void for_each_substituted_piece(Texts values, Take take) {
  for (std::string_view rest = values[0]; !rest.empty();) {
    std::size_t pair = 1;
    while (pair < values.size() && (values[pair].empty() || !rest.starts_with(values[pair]))) pair += 2;
    take(pair < values.size() ? std::string_view{values[pair + 1]} : rest.substr(0, 1));
    rest.remove_prefix(pair < values.size() ? values[pair].size() : 1);
  }
}

// It measures first, so that a refusal takes no memory.
Operand substitute(Texts values) {
  std::size_t size = 0;
  for_each_substituted_piece(values, [&](std::string_view piece) { size += piece.size(); });
  if (size > kLongestResult) return Operand::invalid("the result of @STRSUB is longer than the limit of 1 GB");
  std::string result;
  result.reserve(size);
  for_each_substituted_piece(values, [&](std::string_view piece) { result += piece; });
  return Operand::of(std::move(result));
}

Operand upper_case(Texts values) {
  static const locale_t unicode = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (unicode == nullptr || length_of(values[0]) == std::ssize(values[0])) return Operand::of(to_upper(values[0]));
  const locale_t before = ::uselocale(unicode);
  std::string result;
  for (std::string_view rest = values[0]; !rest.empty();) {
    std::mbstate_t state{};
    wchar_t character = 0;
    std::array<char, 16> bytes{rest.front()};
    const std::size_t size = std::mbrtowc(&character, rest.data(), rest.size(), &state);
    const bool is_character = size > 0 && size <= rest.size();
    const auto upper = static_cast<wchar_t>(std::towupper(static_cast<wint_t>(character)));
    result.append(bytes.data(), is_character ? std::wcrtomb(bytes.data(), upper, &state) : 1);
    rest.remove_prefix(is_character ? size : 1);
  }
  ::uselocale(before);
  return Operand::of(std::move(result));
}

template <bool Left, bool Right>
Operand trimmed(Texts values) {
  std::string text = values[0];
  if (Right) text.erase(text.find_last_not_of(" \t") + 1);
  if (Left) text.erase(0, text.find_first_not_of(" \t"));
  return Operand::of(std::move(text));
}

Operand concatenate(Texts values) { return Operand::of(join(values, "")); }

Operand compare_beginnings(Texts values) {
  const auto beginning = [&](std::string_view text) { return text.substr(0, offset_of(text, whole(values[2]))); };
  return order(beginning(values[0]).compare(beginning(values[1])));
}

Operand number_in(Texts values) {
  auto plain = plain_decimal(values[0]);
  return plain ? Operand::of(std::move(*plain)) : Operand::invalid(fmt::format("'{:.60}' is no number", values[0]));
}

Formula number_as_text(const FunctionCall& call) {
  const std::string form = call.word(1, {"LEFT", "LEFTSPACE", "RIGHT", "RIGHTZERO"});
  std::vector<Formula> arguments{call.argument(0, kNumber)};
  if (call.size() > 2) arguments.push_back(call.argument(2, kNumber));
  return strict(std::move(arguments), kText, [form](Texts values) {
    std::string text = values[0];
    const std::int64_t room = values.size() > 1 ? whole(values[1]) - std::ssize(text) : 0;
    if (room < 0 || room > kWidestNumber)
      return Operand::invalid(fmt::format("{:.60} does not suit the length of @STRNUM", text));
    const std::size_t place = form == "LEFTSPACE" ? text.size() : form == "RIGHTZERO" && text.starts_with('-') ? 1 : 0;
    if (form != "LEFT") text.insert(place, static_cast<std::size_t>(room), form == "RIGHTZERO" ? '0' : ' ');
    return Operand::of(std::move(text));
  });
}

Formula reformat_date(const FunctionCall& call) {
  if (call.size() % 2 == 0) throw call.mistake("takes a format, and then pairs of a format and a value");
  for (std::size_t place = 0; place < call.size(); place += place == 0 ? 1 : 2) {
    if (call[place].kind != Expression::Kind::kText || !is_date_format(call[place].text))
      throw call.mistake("takes formats in single quotes, made of YYYY, YY, MM, DD, HH, MI, SS and FFFFFF");
  }
  return strict(call.arguments({kText}), kText, [](Texts values) {
    DateParts parts;
    for (std::size_t place = 1; place < values.size(); place += 2) {
      if (!read_date(values[place], values[place + 1], parts))
        return Operand::invalid(fmt::format("'{:.60}' is not of the form {}", values[place + 1], values[place]));
    }
    const std::string text = write_date(values[0], parts);
    return parts.is_valid() ? Operand::of(text) : Operand::invalid(text + " is no date");
  });
}

Formula date_difference(const FunctionCall& call) {
  const bool in_days = call.word(0, {"DD", "SS"}) == "DD";
  return strict({call.argument(1, kTime), call.argument(2, kTime)}, kNumber, [in_days](Texts values) {
    using namespace std::chrono;
    const auto from = parse_time(values[0]);
    const auto to = parse_time(values[1]);
    if (!from || !to || values[0].ends_with("infinity") || values[1].ends_with("infinity"))
      return Operand::invalid(fmt::format("'{:.60}' and '{:.60}' are not both dates", values[0], values[1]));
    return number(in_days ? (floor<days>(*to) - floor<days>(*from)).count()
                          : duration_cast<seconds>(*to - *from).count());
  });
}

}  // namespace

std::optional<Formula> compile_text_function(const FunctionCall& call) {
  const std::string& name = call.name();
  const auto plain = [&](Formula::Type result, std::initializer_list<Formula::Type> types, Operand (*function)(Texts)) {
    return strict(call.arguments(types), result, function);
  };
  if (name == "STRCAT") return plain(kText, {kText}, concatenate);
  if (name == "STREXT") return plain(kText, {kText, kNumber}, extract_part);
  if (name == "STRFIND") return plain(kNumber, {kText, kText, kNumber}, find_part);
  if (name == "STRLEN") return plain(kNumber, {kText}, [](Texts values) { return number(length_of(values[0])); });
  if (name == "STRUP") return plain(kText, {kText}, upper_case);
  if (name == "STRTRIM") return plain(kText, {kText}, trimmed<true, true>);
  if (name == "STRLTRIM") return plain(kText, {kText}, trimmed<true, false>);
  if (name == "STRRTRIM") return plain(kText, {kText}, trimmed<false, true>);
  if (name == "STREQ")
    return plain(kNumber, {kText}, [](Texts values) { return Operand::truth(values[0] == values[1]); });
  if (name == "STRCMP")
    return plain(kNumber, {kText}, [](Texts values) { return order(values[0].compare(values[1])); });
  if (name == "STRNCMP") return plain(kNumber, {kText, kText, kNumber}, compare_beginnings);
  if (name == "NUMSTR") return plain(kNumber, {kText}, number_in);
  if (name == "STRNUM") return number_as_text(call);
  if (name == "DATE") return reformat_date(call);
  if (name == "DATEDIFF") return date_difference(call);
  if (name == "DATENOW")
    return Formula{kTime, [](const Subject&) { return Operand::of(utc_text(wall_clock())); }, {}, true};
  if (name != "STRSUB") return std::nullopt;
  if (call.size() % 2 == 0) throw call.mistake("takes a string, and then pairs of the old and the new");
  return plain(kText, {kText}, substitute);
}

}  // namespace redogate
