#include "common/mapping/decimal.h"

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>
#include <charconv>

#include "common/base/text.h"
#include "common/change/numeric.h"
#include "common/change/row_image.h"

namespace redogate {
namespace {

using Integer = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;

constexpr std::size_t kMostWholeDigits = 131'072;
constexpr std::size_t kMostPlaces = 16'383;
constexpr std::size_t kPlacesOfQuotient = 20;

struct Decimal {
  Integer digits;
  std::size_t places = 0;

  void widen(std::size_t to) {
    if (to <= places) return;
    digits *= pow(Integer{10}, static_cast<unsigned>(to - places));
    places = to;
  }
};

template <typename Number>
std::optional<Number> whole_number(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

std::optional<Decimal> parse(std::string_view text) {
  text = trim(text);
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  std::optional<std::int16_t> exponent = 0;
  if (const std::size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    exponent = whole_number<std::int16_t>(text.substr(mark + (text.substr(mark + 1).starts_with('+') ? 2 : 1)));
    text = text.substr(0, mark);
  }
  std::string digits{text};
  const std::size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  if (!exponent || digits.empty() || digits.size() > kMostWholeDigits + kMostPlaces ||
      !std::ranges::all_of(digits, is_digit))
    return std::nullopt;
  const std::int64_t places = static_cast<std::int64_t>(digits.size() - point) - *exponent;
  digits.append(static_cast<std::size_t>(std::max<std::int64_t>(-places, 0)), '0');
  digits.erase(0, std::min(digits.find_first_not_of('0'), digits.size() - 1));  // Or it would be read as octal.
  const Integer value{digits};
  return Decimal{negative ? Integer{-value} : value, static_cast<std::size_t>(std::max<std::int64_t>(places, 0))};
}

std::optional<std::string> text_of(const Decimal& number) {
  std::string text = abs(number.digits).str();
  if (text.size() <= number.places) text.insert(0, number.places + 1 - text.size(), '0');
  if (number.places > kMostPlaces || text.size() - number.places > kMostWholeDigits) return std::nullopt;
  if (number.places > 0) text.insert(text.size() - number.places, ".");
  return number.digits < 0 ? '-' + text : text;
}

Decimal divide(Decimal dividend, const Decimal& divisor) {
  const std::size_t places = std::min(dividend.places + kPlacesOfQuotient, kMostPlaces);
  dividend.widen(places + divisor.places);
  const Integer size = (2 * abs(dividend.digits) + abs(divisor.digits)) / (2 * abs(divisor.digits));
  Decimal quotient{(dividend.digits < 0) == (divisor.digits < 0) ? size : Integer{-size}, places};
  for (; quotient.places > 0 && quotient.digits % 10 == 0; --quotient.places) quotient.digits /= 10;
  return quotient;
}

int rank_beyond_numbers(std::string_view text) {
  return text == "NaN" ? 2 : text == "Infinity" ? 1 : text == "-Infinity" ? -1 : 0;
}

template <typename T>
int sign_of_order(const T& left, const T& right) {
  return left < right ? -1 : right < left ? 1 : 0;
}

}  // namespace

std::optional<std::string> plain_decimal(std::string_view text) {
  if (const auto small = whole_number<std::int64_t>(text)) return std::to_string(*small);
  const auto number = parse(text);
  return number ? text_of(*number) : std::nullopt;
}

std::optional<std::string> compute(char sign, std::string_view left, std::string_view right) {
  auto first = parse(left);
  auto second = parse(right);
  if (!first || !second || ((sign == '/' || sign == '\\') && second->digits == 0)) return std::nullopt;
  if (sign == '*') return text_of({first->digits * second->digits, first->places + second->places});
  if (sign == '/') return text_of(divide(*first, *second));
  first->widen(second->places);
  second->widen(first->places);
  return text_of({sign == '+'   ? first->digits + second->digits
                  : sign == '-' ? first->digits - second->digits
                                : first->digits % second->digits,
                  first->places});
}

std::optional<int> compare_numbers(std::string_view left, std::string_view right) {
  const auto small = std::pair{whole_number<std::int64_t>(left), whole_number<std::int64_t>(right)};
  if (small.first && small.second) return sign_of_order(*small.first, *small.second);
  if (rank_beyond_numbers(left) != 0 || rank_beyond_numbers(right) != 0)
    return sign_of_order(rank_beyond_numbers(left), rank_beyond_numbers(right));
  auto first = parse(left);
  auto second = parse(right);
  if (!first || !second) return std::nullopt;
  first->widen(second->places);
  second->widen(first->places);
  return sign_of_order(first->digits, second->digits);
}

bool put_numeric_value(std::string_view text, ByteBuffer& image) {
  const int beyond = rank_beyond_numbers(text);
  const auto plain = beyond != 0 ? "0" : plain_decimal(text);
  if (!plain) return false;
  const bool negative = plain->starts_with('-');
  std::string digits = plain->substr(negative ? 1 : 0);
  const std::size_t whole = std::min(digits.find('.'), digits.size());
  digits.erase(whole, 1);
  const std::size_t places = digits.size() - whole;
  digits = std::string(align_up(whole, 4) - whole, '0') + digits + std::string(align_up(places, 4) - places, '0');
  const std::uint16_t sign = beyond == 2   ? Numeric::kNan
                             : beyond == 1 ? Numeric::kInfinity
                             : beyond < 0  ? Numeric::kMinusInfinity
                             : negative    ? Numeric::kNegative
                                           : Numeric::kPositive;
  const std::size_t first = std::min(digits.find_first_not_of('0'), digits.size()) / 4;
  const std::size_t end = first * 4 == digits.size() ? first : digits.find_last_not_of('0') / 4 + 1;
  put_value_size(image, 8 + (end - first) * 2);
  image.put_big_endian(static_cast<std::uint16_t>(end - first));
  image.put_big_endian(static_cast<std::uint16_t>(first == end ? 0 : align_up(whole, 4) / 4 - 1 - first));
  image.put_big_endian(sign);
  image.put_big_endian(static_cast<std::uint16_t>(places));
  for (std::size_t group = first; group < end; ++group)
    image.put_big_endian(whole_number<std::uint16_t>(std::string_view{digits}.substr(group * 4, 4)).value());
  return true;
}

}  // namespace redogate
