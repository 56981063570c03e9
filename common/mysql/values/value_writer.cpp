#include "common/mysql/values/value_writer.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/mapping/decimal.h"
#include "common/mysql/values/hex.h"

namespace redogate::mysql {
namespace {

constexpr std::uint32_t kBytesOfIpv4 = 4;
constexpr std::uint32_t kBytesOfIpv6 = 16;

template <typename Number>
std::optional<Number> number_in(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

template <typename Integer>
void put_fixed(Integer value, ByteBuffer& image) {
  put_value_size(image, sizeof value);
  image.put_big_endian(value);
}

std::size_t places_in(std::string_view text) { return text.size() - std::min(text.find('.'), text.size() - 1) - 1; }

// 838:59:59.5
std::optional<std::int64_t> parse_clock(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon > 3 || text.size() < colon + 6 || text[colon + 3] != ':') return std::nullopt;
  std::string fraction{text.substr(colon + 6)};
  if (!fraction.empty() && (fraction.front() != '.' || fraction.size() > 7)) return std::nullopt;
  fraction.resize(7, '0');
  const auto hours = number_in<std::uint32_t>(text.substr(0, colon));
  const auto minutes = number_in<std::uint32_t>(text.substr(colon + 1, 2));
  const auto seconds = number_in<std::uint32_t>(text.substr(colon + 4, 2));
  const auto microseconds = number_in<std::uint32_t>(std::string_view{fraction}.substr(1));
  if (!hours || !minutes || !seconds || !microseconds || *minutes > 59 || *seconds > 59) return std::nullopt;
  return ((std::int64_t{*hours} * 60 + *minutes) * 60 + *seconds) * 1'000'000 + *microseconds;
}

bool put_printed_number(const ColumnType& type, std::string_view text, ByteBuffer& image) {
  if (type.kind == Kind::kFloat || type.kind == Kind::kDouble) {
    const auto real = number_in<double>(text);
    if (real && type.kind == Kind::kFloat) put_fixed(std::bit_cast<std::uint32_t>(static_cast<float>(*real)), image);
    if (real && type.kind == Kind::kDouble) put_fixed(std::bit_cast<std::uint64_t>(*real), image);
    return real.has_value();
  }
  if (type.kind == Kind::kDecimal) {
    auto plain = plain_decimal(text);
    if (!plain || places_in(*plain) > type.scale) return false;
    if (type.scale > 0 && places_in(*plain) == 0) *plain += '.';
    return put_numeric_value(plain->append(type.scale - places_in(*plain), '0'), image);
  }
  const bool is_negative = text.starts_with('-');
  const auto size = number_in<std::uint64_t>(text.substr(is_negative ? 1 : 0));
  if (!size || (type.kind == Kind::kYear && text.size() != 4)) return false;
  ValueWriter::put_integer(value_type_of(type), is_negative ? 0 - *size : *size, image);
  return true;
}

std::optional<std::string> bytes_of_printed(const ColumnType& type, std::string text) {
  if (type.kind == Kind::kUuid) {
    std::erase(text, '-');
    return text.size() == std::size_t{2} * type.length ? from_hex(text) : std::nullopt;
  }
  std::string address(type.length, '\0');
  const int family = type.length == kBytesOfIpv4 ? AF_INET : AF_INET6;
  return inet_pton(family, text.c_str(), address.data()) == 1 ? std::optional{address} : std::nullopt;
}

}  // namespace

std::optional<Moment> parse_moment(std::string_view text) {
  constexpr std::size_t kDateSize = 10;
  if (text.size() < kDateSize || text[4] != '-' || text[7] != '-') return std::nullopt;
  const auto year = number_in<unsigned>(text.substr(0, 4));
  const auto month = number_in<unsigned>(text.substr(5, 2));
  const auto day = number_in<unsigned>(text.substr(8, 2));
  const auto time = text.size() == kDateSize ? 0 : parse_clock(text.substr(kDateSize + 1));
  if (!year || !month || !day || !time || *month > 12 || *day > 31) return std::nullopt;
  return Moment{{*year, *month, *day}, *time};
}

ValueWriter::ValueWriter(const OddValueSettings& settings)
    : settings_{settings}, for_zero_date_{parse_moment(settings.zero_date.value_or(""))} {}

void ValueWriter::put_integer(ValueType type, std::uint64_t bits, ByteBuffer& image) {
  switch (type) {
    case ValueType::kInt2: return put_fixed(static_cast<std::uint16_t>(bits), image);
    case ValueType::kInt4: return put_fixed(static_cast<std::uint32_t>(bits), image);
    case ValueType::kInt8: return put_fixed(bits, image);
    default: put_numeric_value(std::to_string(bits), image);
  }
}

void ValueWriter::put_time(std::int64_t microseconds, ByteBuffer& image) {
  put_value_size(image, 2 * sizeof microseconds);
  image.put_big_endian(microseconds);
  image.put(std::int64_t{0});  // Days and months.
}

void ValueWriter::put_bits(std::uint64_t bits, std::uint32_t length, ByteBuffer& image) {
  put_value_size(image, length);
  for (std::uint32_t place = length; place-- > 0;)
    image.push_back(place < 64 && ((bits >> place) & 1) != 0 ? '1' : '0');
}

void ValueWriter::put_bytes(const ColumnType& type, Bytes bytes, ByteBuffer& image) {
  if (type.kind == Kind::kBlob || type.kind == Kind::kGeometry) return put_value(image, Value::of(bytes));
  if (bytes.size() > type.length) throw Malformed{"a value is longer than its column"};
  std::string whole{bytes};
  whole.resize(type.length);
  if (type.kind != Kind::kInet) return put_value(image, Value::of(whole));
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(type.length == kBytesOfIpv6 ? AF_INET6 : AF_INET, whole.data(), text.data(), text.size());
  put_value(image, Value::of(text.data()));
}

void ValueWriter::put_moment(Kind kind, Moment moment, ByteBuffer& image) const {
  const auto civil = [&] {
    return std::chrono::year{static_cast<int>(moment.date.year)} / std::chrono::month{moment.date.month} /
           std::chrono::day{moment.date.day};
  };
  const auto is_real = [&] { return moment.date.year > 0 && civil().ok(); };
  if (!is_real() && settings_.zero_date) {
    if (!for_zero_date_) return put_state(image, ValueState::kNull);
    moment = *for_zero_date_;
  }
  const std::int64_t days =
      is_real() ? (std::chrono::sys_days{civil()} - std::chrono::floor<std::chrono::days>(kPostgresEpoch)).count()
                : days_of_zero_date(moment.date);
  if (kind == Kind::kDate) return put_fixed(static_cast<std::int32_t>(days), image);
  put_fixed(days * kMicrosecondsOfDay + moment.microseconds, image);
}

void ValueWriter::put_text(Bytes utf8, ByteBuffer& image) const {
  if (!settings_.nul_character || utf8.find('\0') == Bytes::npos) return put_value(image, Value::of(utf8));
  std::string text;
  for (const char byte : utf8) byte == '\0' ? text.append(*settings_.nul_character) : text.append(1, byte);
  put_value(image, Value::of(text));
}

void ValueWriter::put_json(Bytes text, ByteBuffer& image) const {
  constexpr std::string_view kNul = "\\u0000";
  std::string mended;
  if (settings_.nul_character && text.find(kNul) != Bytes::npos) {
    const std::string quoted = json_string(*settings_.nul_character);
    while (!text.empty()) {
      const bool is_nul = text.starts_with(kNul);
      const Bytes piece = text.substr(0, is_nul ? kNul.size() : text.front() == '\\' ? 2 : 1);
      mended += is_nul ? Bytes{quoted}.substr(1, quoted.size() - 2) : piece;
      text.remove_prefix(piece.size());
    }
    text = mended;
  }
  put_value_size(image, text.size() + 1);
  image.push_back('\1');  // The version of jsonb.
  image.append(text);
}

bool ValueWriter::put_printed(const ColumnType& type, std::string_view text, ByteBuffer& image) const {
  if (type.is_text()) {
    put_text(text, image);
  } else if (type.is_date()) {
    const auto moment = parse_moment(text);
    if (!moment || places_in(text) > type.scale) return false;
    put_moment(type.kind, *moment, image);
  } else if (type.kind == Kind::kTime) {
    const auto time = parse_clock(text.substr(text.starts_with('-') ? 1 : 0));
    if (!time || places_in(text) > type.scale) return false;
    put_time(text.starts_with('-') ? -*time : *time, image);
  } else if (type.kind == Kind::kBit) {
    std::uint64_t bits = 0;
    for (const char byte : text) bits = (bits << 8) | static_cast<std::uint8_t>(byte);
    put_bits(bits, type.length, image);
  } else if (type.kind == Kind::kJson) {
    put_json(text, image);
  } else if (type.kind >= Kind::kBinary) {
    const auto bytes = type.kind >= Kind::kUuid ? bytes_of_printed(type, std::string{text}) : std::string{text};
    if (!bytes || (type.kind == Kind::kBinary && bytes->size() > type.length)) return false;
    put_bytes(type, *bytes, image);
  } else {
    return type.kind != Kind::kUnknown && put_printed_number(type, text, image);
  }
  return true;
}

}  // namespace redogate::mysql
