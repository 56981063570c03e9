#include "replicat/targets/mysql/json_literal.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <vector>

#include "common/base/text.h"
#include "common/mapping/decimal.h"

namespace redogate::replicat::mysql {
namespace {

constexpr std::size_t kDigitsThatParseExactly = 15;
constexpr std::size_t kMostDigits = 65;
constexpr std::size_t kMostPlaces = 30;

template <typename Number>
bool is_whole(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end();
}

bool parses_exactly(std::string_view number) {
  std::int64_t small = 0;
  std::uint64_t large = 0;
  return is_whole(number, small) || is_whole(number, large) ||
         (number.size() <= kDigitsThatParseExactly && number.find_first_of("eE") == std::string_view::npos);
}

std::optional<std::string> sql_number(std::string_view number) {
  if (double real = 0; is_whole(number, real)) {
    const std::string shortest = fmt::format("{}", real);
    if (compare_numbers(shortest, number) == 0) return shortest + (shortest.find('e') == std::string::npos ? "e0" : "");
  }
  auto plain = plain_decimal(number);
  if (!plain || static_cast<std::size_t>(std::ranges::count_if(*plain, is_digit)) > kMostDigits) return std::nullopt;
  return plain->size() - std::min(plain->find('.'), plain->size()) <= kMostPlaces + 1 ? plain : std::nullopt;
}

struct Level {
  bool is_array;
  std::size_t index = 0;
  std::string_view key{};  // In its quotes. Empty until it has come.
};

std::string path_of(const std::vector<Level>& levels) {
  std::string path = "$";
  for (const Level& level : levels)
    path += level.is_array ? fmt::format("[{}]", level.index) : fmt::format(".{}", level.key);
  return path;
}

std::size_t size_of_string(std::string_view rest) {
  std::size_t size = 1;
  while (size < rest.size() && rest[size] != '"') size += rest[size] == '\\' ? 2U : 1U;
  return std::min(size + 1, rest.size());
}

}  // namespace

// The server's parser of JSON rounds long numbers, and that of SQL does not. So those are set again, one by one.
bool append_json_literal(std::string_view json, std::string& out) {
  std::vector<Level> levels;
  std::string settings;
  bool is_exact = true;
  for (std::string_view rest = json; !rest.empty();) {
    const char first = rest.front();
    const bool is_number = is_digit(first) || first == '-';
    const std::string_view token = rest.substr(0, first == '"' ? size_of_string(rest)
                                                  : is_number  ? rest.find_first_not_of("0123456789+-.eE")
                                                               : 1);
    rest.remove_prefix(token.size());
    if (first == '[' || first == '{') levels.push_back({first == '['});
    if (is_number && !parses_exactly(token)) {
      const std::optional<std::string> number = sql_number(token);
      is_exact &= number.has_value();
      if (number) settings += fmt::format(", {}, {}", enclose(path_of(levels), '\''), *number);
    }
    if (levels.empty()) continue;
    if (first == '"' && levels.back().key.empty()) levels.back().key = token;
    if (first == ',') levels.back() = {levels.back().is_array, levels.back().index + 1};
    if (first == ']' || first == '}') levels.pop_back();
  }
  const std::string document = fmt::format("CAST({} AS JSON)", enclose(json, '\''));
  out += settings.empty() ? document : fmt::format("JSON_SET({}{})", document, settings);
  return is_exact;
}

}  // namespace redogate::replicat::mysql
