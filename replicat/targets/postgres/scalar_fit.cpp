#include "replicat/targets/postgres/scalar_fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "common/base/text.h"
#include "common/change/float_text.h"
#include "common/mapping/decimal.h"

namespace redogate::replicat {
namespace {

using enum ScalarFit::Test;

constexpr int kModifierOffset = 4;  // In those of strings and of numeric.
constexpr int kLongestName = 63;
constexpr int kPlacesOfMoney = 2;
constexpr int kPlacesOfSecond = 6;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) != 0;
}
bool is_integer(std::string_view name) { return is_among(name, {"int2", "int4", "int8", "oid"}); }
bool is_number(std::string_view name) { return is_integer(name) || is_among(name, {"numeric", "float4", "float8"}); }

// Eleven bits with a sign.
int scale_of(std::int32_t modifier) { return (((modifier - kModifierOffset) & 0x7FF) ^ 0x400) - 0x400; }

ScalarFit into_string(ScalarType source, ScalarType target) {
  if (target.name == "name") return {kBytes, kLongestName};
  if (target.name == "char") return {kBytes, 1};
  // The blanks that end a char(n) are no part of its value.
  if (target.modifier < 0 || source.name == "bpchar") return {};
  if (target.name == "bpchar") return {kPadded, target.modifier - kModifierOffset};
  const bool is_shorter = source.name == "varchar" && source.modifier >= 0 && source.modifier <= target.modifier;
  return {is_shorter ? kAlways : kCharacters, target.modifier - kModifierOffset};
}

ScalarFit into_number(ScalarType source, ScalarType target) {
  const bool from_string = is_string_type(source.name);
  const bool from_integer = is_integer(source.name);
  const auto fit = [&](ScalarFit::Test test, int limit = 0) {
    return ScalarFit{test, limit, from_string, from_integer};
  };
  if (target.name == "oid" || (!from_string && !is_number(source.name))) return {kPrintsBack};
  if (target.name == "float4") return fit(source.name == "int2" ? kAlways : kFloat4);
  if (target.name == "float8") return fit(is_among(source.name, {"int2", "int4", "oid", "float4"}) ? kAlways : kFloat8);
  if (is_integer(target.name)) return fit(from_integer ? kAlways : kWhole);
  if (target.modifier < 0) return fit(from_string ? kPlaces : kAlways, std::numeric_limits<int>::max());
  const int scale = scale_of(target.modifier);
  const bool is_coarser = from_integer
                              ? scale >= 0
                              : source.name == "numeric" && source.modifier >= 0 && scale_of(source.modifier) <= scale;
  return fit(is_coarser ? kAlways : kPlaces, scale);
}

// How many decimal places it takes to write the number. Less than none for a multiple of ten.
int places_of(std::string_view decimal) {
  const std::size_t last = decimal.find_last_of("123456789");
  if (last == std::string_view::npos) return std::numeric_limits<int>::min();
  const std::size_t point = std::min(decimal.find('.'), decimal.size());
  return last > point ? static_cast<int>(last - point) : -static_cast<int>(point - last - 1);
}

// A decimal fits if it is the float's very value, or what the float prints as. An integer must be the former.
template <typename Float>
bool fits_float(const std::string& text, bool is_integer) {
  const bool is_short = std::ranges::count_if(text, is_digit) <= std::numeric_limits<Float>::digits10;
  if (is_short && text.find('e') == std::string::npos) return true;
  Float number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) return false;
  std::string printed;
  append_float_text(static_cast<double>(number), printed);
  if (!is_integer && printed == text) return true;
  printed.clear();
  append_float_text(number, printed);
  constexpr int kMostPlaces = 1074;
  return (!is_integer && (printed == text || compare_numbers(printed, text) == 0)) ||
         compare_numbers(fmt::format("{:.{}f}", number, is_integer ? 0 : kMostPlaces), text) == 0;
}

bool takes_number(const ScalarFit& fit, std::string& text) {
  if (is_among(text, {"NaN", "Infinity", "-Infinity"})) return true;
  if (fit.from_string && plain_decimal(text) != text) return false;
  if (fit.test == kFloat4) return fits_float<float>(text, fit.from_integer);
  if (fit.test == kFloat8) return fits_float<double>(text, fit.from_integer);
  if (text.find('e') != std::string::npos) text = plain_decimal(text).value_or(text);
  if (places_of(text) > fit.limit) return false;
  if (fit.test == kWhole) text.resize(std::min(text.find('.'), text.size()));
  return true;
}

std::size_t places_of_second(std::string_view time) {
  const std::size_t point = time.find('.');
  if (point == std::string_view::npos) return 0;
  return std::min(time.find_first_not_of("0123456789", point + 1), time.size()) - point - 1;
}

std::size_t characters_in(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, continues_utf8_character));
}

}  // namespace

bool is_string_type(std::string_view name) {
  return is_among(name, {"text", "varchar", "bpchar", "name", "char", "citext"});
}

ScalarFit ScalarFit::between(ScalarType source, ScalarType target) {
  const bool is_same = source.name == target.name;
  if (is_same && (target.modifier < 0 || target.modifier == source.modifier)) return {};
  if (is_string_type(target.name)) return into_string(source, target);
  if (is_number(target.name)) return into_number(source, target);
  if (is_same && is_among(target.name, {"timestamp", "timestamptz", "time", "timetz"})) {
    const bool is_coarser = (source.modifier < 0 ? kPlacesOfSecond : source.modifier) <= target.modifier;
    return {is_coarser ? kAlways : kFraction, target.modifier};
  }
  if (source.name == "timestamp" && target.name == "date") return {kMidnight};
  if (source.name == "date" && target.name == "timestamp") return {};
  if (is_number(source.name) && target.name == "money") return {kPlaces, kPlacesOfMoney};
  // These keep the text that they are given, or take only 0 and 1.
  if (is_among(target.name, {"json", "xml"}) || (is_integer(source.name) && target.name == "bool")) return {};
  if (source.name == "cidr" && target.name == "inet") return {};
  return {kPrintsBack};
}

bool ScalarFit::takes(std::string& text) const {
  const auto most = static_cast<std::size_t>(limit);
  switch (test) {
    case kAlways:
    case kPrintsBack: return true;
    case kNever: return false;
    case kFraction: return places_of_second(text) <= most;
    case kMidnight: return text.ends_with("infinity") || text.ends_with(" 00:00:00") || text.ends_with(" 00:00:00 BC");
    case kFinite: return !text.ends_with("infinity");
    case kCharacters: return !text.ends_with(' ') || characters_in(text) <= most;
    case kPadded: return !text.ends_with(' ') || characters_in(text) == most;
    case kBytes: return text.size() <= most;
    default: return takes_number(*this, text);
  }
}

}  // namespace redogate::replicat
