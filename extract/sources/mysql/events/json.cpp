#include "extract/sources/mysql/events/json.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "common/base/json.h"
#include "common/base/text.h"
#include "extract/sources/mysql/events/decimals.h"
#include "extract/sources/mysql/events/events.h"

namespace redogate::extract::binlog {
namespace {

constexpr int kDeepestJson = 256;

struct Json {
  enum class Form : std::uint8_t { kScalar, kObject, kArray };

  Form form = Form::kScalar;
  std::string text{};  // Of a scalar.
  std::string key{};   // In its object.
  std::vector<Json> items{};
};

// The fewest digits that give it back, with an exponent only beyond 15 places.
std::string double_text(double value) {
  constexpr int kMostPlaces = 15;
  if (!std::isfinite(value)) throw Malformed{"JSON has a number that is not finite"};
  std::array<char, 64> room{};
  const auto print = [&](std::chars_format format) {
    return std::string{room.data(), std::to_chars(room.begin(), room.end(), value, format).ptr};
  };
  const std::string scientific = print(std::chars_format::scientific);
  const std::string digits = scientific.substr(0, scientific.find('e'));
  const int exponent = std::stoi(scientific.substr(digits.size() + 1));
  const bool has_fraction = std::ranges::count_if(digits, is_digit) > exponent + 1;
  if (exponent < -kMostPlaces || (exponent >= kMostPlaces && !has_fraction))
    return fmt::format("{}e{}", digits, exponent);
  return print(std::chars_format::fixed) + (has_fraction ? "" : ".0");
}

std::string packed_time_text(unsigned type, std::int64_t packed) {
  constexpr unsigned kDate = 10;
  constexpr unsigned kTime = 11;
  const std::uint64_t size = packed < 0 ? 0 - static_cast<std::uint64_t>(packed) : static_cast<std::uint64_t>(packed);
  const std::uint64_t whole = size >> 24;
  const std::string clock = fmt::format("{:02}:{:02}:{:02}.{:06}", (whole >> 12) & (type == kTime ? 1023 : 31),
                                        (whole >> 6) & 63, whole & 63, size & 0xFFFFFF);
  if (type == kTime) return (packed < 0 ? "-" : "") + clock;
  const std::string date = fmt::format("{:04}-{:02}-{:02}", (whole >> 22) / 13, (whole >> 22) % 13, (whole >> 17) & 31);
  return type == kDate ? date : date + ' ' + clock;
}

// A value of one of SQL's types.
std::string opaque_text(ByteReader& reader) {
  constexpr unsigned kDecimal = 246;
  constexpr std::size_t kBytesOfLine = 57;
  const unsigned type = reader.read<std::uint8_t>("a type in JSON");
  ByteReader value{reader.read_string("a value in JSON")};
  if (type == kDecimal) {
    const auto digits = value.read<std::uint8_t>("a precision");
    return read_decimal(value, digits, value.read<std::uint8_t>("a scale"));
  }
  if (type == 7 || (type >= 10 && type <= 12))
    return json_string(packed_time_text(type, value.read<std::int64_t>("a time in JSON")));
  std::string text = fmt::format("base64:type{}:", type);
  while (!value.done()) {
    const Bytes line = value.take(std::min(kBytesOfLine, value.rest().size()), "bytes in JSON");
    std::array<unsigned char, 2 * kBytesOfLine> room{};
    const int size = EVP_EncodeBlock(room.data(), reinterpret_cast<const unsigned char*>(line.data()),
                                     static_cast<int>(line.size()));
    text.append(room.begin(), room.begin() + size).append(value.done() ? "" : "\n");
  }
  return json_string(text);
}

std::string scalar_text(unsigned type, ByteReader reader) {
  switch (type) {
    case 4: return std::array{"null", "true", "false"}.at(reader.read<std::uint8_t>("a literal in JSON") % 3U);
    case 5: return std::to_string(reader.read<std::int16_t>("a number in JSON"));
    case 6: return std::to_string(reader.read<std::uint16_t>("a number in JSON"));
    case 7: return std::to_string(reader.read<std::int32_t>("a number in JSON"));
    case 8: return std::to_string(reader.read<std::uint32_t>("a number in JSON"));
    case 9: return std::to_string(reader.read<std::int64_t>("a number in JSON"));
    case 10: return std::to_string(reader.read<std::uint64_t>("a number in JSON"));
    case 11: return double_text(std::bit_cast<double>(reader.read<std::uint64_t>("a number in JSON")));
    case 12: return json_string(reader.read_string("a string in JSON"));
    case 15: return opaque_text(reader);
    default: throw Malformed{"JSON has a value of an unknown type"};
  }
}

// Offsets could name one value many times. `room` is how much text the bytes can honestly make.
Json read_json_value(unsigned type, Bytes bytes, int depth, std::int64_t& room) {
  constexpr unsigned kLastContainer = 3;
  Json value;
  if (type > kLastContainer) value.text = scalar_text(type, ByteReader{bytes});
  room -= std::ssize(value.text) + 1;
  if (room < 0 || depth > kDeepestJson) throw Malformed{"JSON is too deep, or refers to itself"};
  if (type > kLastContainer) return value;
  value.form = type < 2 ? Json::Form::kObject : Json::Form::kArray;
  const std::size_t width = type % 2 == 0 ? 2 : 4;
  ByteReader entries{bytes};
  const std::uint64_t count = read_little(entries, width, "a count in JSON");
  entries.skip(width, "a size in JSON");
  ByteReader keys{entries.take(type < 2 ? count * (width + 2) : 0, "the keys in JSON")};
  for (std::uint64_t left = count; left > 0; --left) {
    const unsigned its_type = entries.read<std::uint8_t>("a type in JSON");
    const bool is_inline = its_type >= 4 && its_type <= (width == 2 ? 6U : 8U);
    const Bytes its_bytes = is_inline ? entries.take(width, "a value in JSON")
                                      : bytes_from(bytes, read_little(entries, width, "an offset"), "a value in JSON");
    value.items.push_back(read_json_value(its_type, its_bytes, depth + 1, room));
    if (value.form == Json::Form::kArray) continue;
    ByteReader key{bytes_from(bytes, read_little(keys, width, "an offset"), "a key in JSON")};
    value.items.back().key = key.take(keys.read<std::uint16_t>("a key's length"), "a key in JSON");
    room -= std::ssize(value.items.back().key);
  }
  return value;
}

Json read_json(Bytes binary) {
  std::int64_t room = 8 * std::ssize(binary) + 64;
  if (binary.empty()) return {.text = "null"};
  return read_json_value(static_cast<std::uint8_t>(binary.front()), binary.substr(1), 0, room);
}

void print_json(const Json& value, std::string& out) {
  const bool is_object = value.form == Json::Form::kObject;
  out += value.text;
  if (value.form == Json::Form::kScalar) return;
  out += is_object ? '{' : '[';
  for (const Json& item : value.items) {
    if (&item != value.items.data()) out += ", ";
    if (is_object) out += json_string(item.key) + ": ";
    print_json(item, out);
  }
  out += is_object ? '}' : ']';
}

// From `.name` or `."any text"`. The server escapes only what JSON must.
std::string take_key(Bytes& path) {
  ByteReader reader{path.substr(1)};
  std::string key;
  if (!reader.rest().starts_with('"')) {
    key = reader.take(std::min(reader.rest().find_first_of(".["), reader.rest().size()), "a path");
    path = reader.rest();
    return key;
  }
  reader.skip(1, "a path");
  for (char c = 0; (c = reader.read<char>("a path")) != '"'; key += c) {
    if (c != '\\') continue;
    c = reader.read<char>("a path");
    if (const std::size_t known = Bytes{"bfnrt"}.find(c); known != Bytes::npos) {
      c = Bytes{"\b\f\n\r\t"}[known];
    } else if (c == 'u') {
      const Bytes digits = reader.take(4, "a path");
      std::from_chars(digits.begin(), digits.end(), c, 16);
    }
  }
  path = reader.rest();
  return key;
}

// From `[2]`, `[last]` or `[last-2]`.
std::size_t take_index(Bytes& path, std::size_t count) {
  const Bytes leg = ByteReader{path}.take(path.find(']'), "a path");
  path.remove_prefix(leg.size() + 1);
  std::size_t index = 0;
  std::from_chars(std::ranges::find_if(leg, is_digit), leg.end(), index);
  if (leg.find("last") == Bytes::npos) return std::min(index, count);
  return index < count ? count - 1 - index : 0;
}

enum class JsonEdit : std::uint8_t { kReplace, kInsert, kRemove };

void edit_json(Json& value, Bytes path, JsonEdit edit, Json& given) {
  if (path.empty()) {
    given.key = std::move(value.key);
    value = std::move(given);
    return;
  }
  const bool is_member = path.front() == '.';
  if (value.form != (is_member ? Json::Form::kObject : Json::Form::kArray)) {
    if (is_member || take_index(path, 1) != 0) throw Malformed{"an edit of JSON does not fit the value"};
    return edit_json(value, path, edit, given);  // Any value counts as an array of itself.
  }
  const auto rank = [](const std::string& key) { return std::pair{key.size(), Bytes{key}}; };
  given.key = is_member ? take_key(path) : "";
  const auto item = is_member ? std::ranges::lower_bound(value.items, rank(given.key), {},
                                                         [&](const Json& some) { return rank(some.key); })
                              : value.items.begin() + static_cast<std::ptrdiff_t>(take_index(path, value.items.size()));
  if (path.empty() && edit == JsonEdit::kInsert) {
    value.items.insert(item, std::move(given));
  } else if (item == value.items.end() || item->key != given.key) {
    throw Malformed{"an edit of JSON does not fit the value"};
  } else if (path.empty() && edit == JsonEdit::kRemove) {
    value.items.erase(item);
  } else {
    edit_json(*item, path, edit, given);
  }
}

}  // namespace

std::string json_text(Bytes binary) { return edited_json_text(binary, {}); }

std::string edited_json_text(Bytes binary, Bytes edits) {
  Json value = read_json(binary);
  for (ByteReader reader{edits}; !reader.done();) {
    const JsonEdit edit{reader.read<std::uint8_t>("an edit of JSON")};
    const Bytes path = reader.take(read_packed(reader, "a path"), "a path");
    const auto legs = std::ranges::count(path, '[') + std::ranges::count(path, '.');
    if (edit > JsonEdit::kRemove || !path.starts_with('$') || legs > 4 * std::ptrdiff_t{kDeepestJson})
      throw Malformed{"an edit of JSON is of an unknown form"};
    Json given = edit == JsonEdit::kRemove ? Json{} : read_json(reader.take(read_packed(reader, "JSON"), "JSON"));
    edit_json(value, path.substr(1), edit, given);
  }
  std::string text;
  print_json(value, text);
  return text;
}

}  // namespace redogate::extract::binlog
