#include "extract/sources/postgres_logical/protocol/text_values.h"

#include <charconv>
#include <limits>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/change/numeric.h"

namespace redogate::extract::logical {
namespace {

// Sums of times may wrap. That is right at the ends of the server's ranges, and does no harm for other text.
using Wrapping = std::uint64_t;

constexpr Wrapping kMicrosecondsPerDay = 86'400'000'000;

[[noreturn]] void refuse_text() { throw Malformed{"a value's text is not as its type prints it"}; }

class TextReader {
 public:
  explicit TextReader(Bytes text) : rest_{text} {}

  bool accept(std::string_view word) {
    const bool is_there = rest_.starts_with(word);
    if (is_there) rest_.remove_prefix(word.size());
    return is_there;
  }
  void expect(std::string_view word) {
    if (!accept(word)) refuse_text();
  }
  template <typename Number, typename... Base>
  Number number(Base... base) {
    Number value{};
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value, base...);
    if (error != std::errc{}) refuse_text();
    rest_ = {end, rest_.end()};
    return value;
  }
  Bytes digits() {
    const Bytes taken = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  Wrapping sign() {
    accept("+");
    return accept("-") ? ~Wrapping{0} : 1;
  }
  bool done() const { return rest_.empty(); }

  Wrapping clock_after(Wrapping hours) {
    Wrapping seconds = hours;
    for (int part = 0; part < 2; ++part) {
      expect(":");
      seconds = seconds * 60 + number<std::uint8_t>();
    }
    const Bytes fraction = accept(".") ? digits() : "";
    for (std::size_t place = 0; place < 6; ++place)
      seconds = seconds * 10 + static_cast<Wrapping>(place < fraction.size() ? fraction[place] - '0' : 0);
    return seconds;
  }
  Wrapping clock() { return clock_after(number<Wrapping>()); }

  Wrapping seconds_east() {
    const Wrapping direction = sign();
    Wrapping seconds = number<std::uint8_t>();
    for (int part = 0; part < 2; ++part) seconds = seconds * 60 + (accept(":") ? number<std::uint8_t>() : 0U);
    return seconds * direction;
  }

  // The calendar repeats every 400 years, which brings any day into the few years that <chrono> can name.
  Wrapping days() {
    constexpr std::int64_t kDaysPerCycle = 146'097;
    const bool is_bc = rest_.ends_with(" BC");
    if (is_bc) rest_.remove_suffix(3);
    const std::int64_t written = number<std::uint32_t>();
    const std::int64_t year = is_bc ? 1 - written : written;
    expect("-");
    const std::chrono::month month{number<std::uint8_t>()};
    expect("-");
    const auto date = std::chrono::year{static_cast<int>(year % 400)} / month / number<std::uint8_t>();
    if (!date.ok()) refuse_text();
    const auto within = std::chrono::sys_days{date} - std::chrono::floor<std::chrono::days>(kPostgresEpoch);
    return static_cast<Wrapping>(within.count() + year / 400 * kDaysPerCycle);
  }

 private:
  Bytes rest_;
};

template <std::integral... Parts>
void put_parts(ByteBuffer& image, Parts... parts) {
  put_value_size(image, (sizeof parts + ...));
  (image.put_big_endian(parts), ...);
}

template <std::integral... Parts>
bool put_if_infinite(TextReader& in, ByteBuffer& image) {
  const bool is_greatest = in.accept("infinity");
  if (!is_greatest && !in.accept("-infinity")) return false;
  put_parts(image, (is_greatest ? std::numeric_limits<Parts>::max() : std::numeric_limits<Parts>::min())...);
  return true;
}

void put_timestamp(TextReader& in, bool has_zone, ByteBuffer& image) {
  if (put_if_infinite<std::int64_t>(in, image)) return;
  const Wrapping midnight = in.days() * kMicrosecondsPerDay;
  in.expect(" ");
  const Wrapping local = midnight + in.clock();
  put_parts(image, has_zone ? local - in.seconds_east() * 1'000'000 : local);
}

void put_interval(TextReader& in, ByteBuffer& image) {
  if (put_if_infinite<std::int64_t, std::int32_t, std::int32_t>(in, image)) return;
  Wrapping months = 0;
  Wrapping days = 0;
  Wrapping microseconds = 0;
  do {
    const Wrapping direction = in.sign();
    const auto count = in.number<Wrapping>();
    if (in.accept(" year")) {
      months += direction * count * 12;
    } else if (in.accept(" mon")) {
      months += direction * count;
    } else if (in.accept(" day")) {
      days = direction * count;
    } else {
      microseconds = direction * in.clock_after(count);
    }
    in.accept("s");
  } while (in.accept(" "));
  put_parts(image, microseconds, static_cast<std::uint32_t>(days), static_cast<std::uint32_t>(months));
}

// Its digits are in base 10,000, in groups that meet at the decimal point, with no zeros at either end.
void put_numeric(TextReader& in, ByteBuffer& image) {
  constexpr std::ptrdiff_t kMostWholeDigits = 131'072;
  constexpr std::ptrdiff_t kMostPlaces = 16'383;
  for (const auto& [word, sign] :
       {std::pair{"NaN", Numeric::kNan}, {"Infinity", Numeric::kInfinity}, {"-Infinity", Numeric::kMinusInfinity}}) {
    if (in.accept(word)) return put_parts(image, std::uint32_t{0}, sign, std::uint16_t{0});
  }
  const std::uint16_t sign = in.accept("-") ? Numeric::kNegative : Numeric::kPositive;
  const Bytes whole = in.digits();
  const Bytes fraction = in.accept(".") ? in.digits() : "";
  if (whole.empty() || std::ssize(whole) > kMostWholeDigits || std::ssize(fraction) > kMostPlaces) refuse_text();
  const auto group_worth = [&](std::ptrdiff_t weight) {
    int group = 0;
    for (std::ptrdiff_t power = weight * 4 + 3; power >= weight * 4; --power) {
      const Bytes digits = power >= 0 ? whole : fraction;
      const auto place = static_cast<std::size_t>((power >= 0 ? std::ssize(whole) : 0) - 1 - power);
      group = group * 10 + (place < digits.size() ? digits[place] - '0' : 0);
    }
    return static_cast<std::uint16_t>(group);
  };
  std::ptrdiff_t first = (std::ssize(whole) - 1) / 4;
  std::ptrdiff_t last = -((std::ssize(fraction) + 3) / 4);
  while (first >= last && group_worth(first) == 0) --first;
  while (first >= last && group_worth(last) == 0) ++last;
  const auto count = static_cast<std::uint16_t>(first - last + 1);
  put_value_size(image, 8 + std::size_t{count} * 2);
  for (const std::ptrdiff_t field : {std::ptrdiff_t{count}, count > 0 ? first : 0, std::ptrdiff_t{sign}})
    image.put_big_endian(static_cast<std::uint16_t>(field));
  image.put_big_endian(static_cast<std::uint16_t>(fraction.size()));
  for (; first >= last; --first) image.put_big_endian(group_worth(first));
}

void append_hex(Bytes digits, ByteBuffer& image) {
  char* to = image.extend(digits.size() / 2);
  for (; !digits.empty(); digits.remove_prefix(2)) {
    TextReader pair{digits.substr(0, 2)};
    const auto byte = pair.number<std::uint8_t>(16);
    if (digits.size() < 2 || !pair.done()) refuse_text();
    *to++ = static_cast<char>(byte);
  }
}

void put_uuid(Bytes text, ByteBuffer& image) {
  if (text.size() != 36) refuse_text();
  put_value_size(image, 16);
  for (const auto& [at, size] : {std::pair{0U, 8U}, {9U, 4U}, {14U, 4U}, {19U, 4U}, {24U, 12U}})
    append_hex(text.substr(at, size), image);
}

}  // namespace

void put_from_text(ValueType type, Bytes text, ByteBuffer& image) {
  TextReader in{text};
  switch (type) {
    using enum ValueType;
    case kText:
    case kVarchar:
    case kBpchar:
    case kName:
    case kJson:
    case kOutputText: return put_value(image, Value::of(text));
    case kJsonb:
      put_value_size(image, 1 + text.size());
      image.push_back(1);  // Its version.
      return image.append(text);
    case kBytea:
      in.expect("\\x");
      put_value_size(image, text.size() / 2 - 1);
      return append_hex(text.substr(2), image);
    case kUuid: return put_uuid(text, image);
    case kChar:
      if (text.size() <= 1) return put_parts(image, text.empty() ? '\0' : text.front());
      in.expect("\\");
      put_parts(image, in.number<std::uint8_t>(8));
      break;
    case kBool: put_parts(image, static_cast<std::uint8_t>(in.accept("t") || !in.accept("f"))); break;
    case kInt2: put_parts(image, in.number<std::int16_t>()); break;
    case kInt4: put_parts(image, in.number<std::int32_t>()); break;
    case kInt8: put_parts(image, in.number<std::int64_t>()); break;
    case kOid: put_parts(image, in.number<std::uint32_t>()); break;
    case kFloat4: put_parts(image, std::bit_cast<std::uint32_t>(in.number<float>())); break;
    case kFloat8: put_parts(image, std::bit_cast<std::uint64_t>(in.number<double>())); break;
    case kNumeric: put_numeric(in, image); break;
    case kDate:
      if (!put_if_infinite<std::int32_t>(in, image)) put_parts(image, static_cast<std::uint32_t>(in.days()));
      break;
    case kTime: put_parts(image, in.clock()); break;
    case kTimeTz: {
      const Wrapping local = in.clock();
      put_parts(image, local, static_cast<std::uint32_t>(0 - in.seconds_east()));
      break;
    }
    case kTimestamp:
    case kTimestampTz: put_timestamp(in, type == kTimestampTz, image); break;
    case kInterval: put_interval(in, image); break;
  }
  if (!in.done()) refuse_text();
}

}  // namespace redogate::extract::logical
