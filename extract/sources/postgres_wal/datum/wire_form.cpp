#include "extract/sources/postgres_wal/datum/wire_form.h"

#include "common/change/row_image.h"
#include "extract/sources/postgres_wal/datum/jsonb.h"
#include "extract/sources/postgres_wal/datum/stored_numeric.h"

namespace redogate::extract {
namespace {

constexpr char kJsonbVersion = 1;

// For a value whose stored and wire forms have the same fields, and differ only in byte order.
template <std::integral... Parts>
void put_swapped(Bytes content, ByteBuffer& image) {
  constexpr std::size_t kSize = (sizeof(Parts) + ...);
  if (content.size() != kSize) throw Malformed{"a value has the wrong size for its type"};
  const char* from = content.data();
  char* to = image.extend(1 + kSize);
  *to++ = static_cast<char>(kSize + static_cast<std::size_t>(ValueState::kPresent));
  const auto put_part = [&](auto part) {
    store(to, swap_bytes(part));
    from += sizeof part;
    to += sizeof part;
  };
  (put_part(load<Parts>(from)), ...);
}

// As numeric_send writes it.
void put_numeric(Bytes content, ByteBuffer& image) {
  const Numeric number = numeric_from_stored(content);
  const auto count = static_cast<std::uint16_t>(number.digit_count());
  put_value_size(image, 8 + std::size_t{count} * 2);
  image.put_big_endian(count);
  image.put_big_endian(number.weight);
  image.put_big_endian(number.sign);
  image.put_big_endian(number.scale);
  for (int index = 0; index < count; ++index) image.put_big_endian(number.digit(index));
}

[[gnu::noinline]] void put_jsonb(Bytes content, ByteBuffer& image) {
  put_text_value(image, [&](std::string& wire) {
    wire += kJsonbVersion;
    append_jsonb_text(content, wire);
  });
}

}  // namespace

[[gnu::flatten]] void put_wire_value(ValueType type, Bytes content, ByteBuffer& image) {
  switch (type) {
    using enum ValueType;
    case kBool:
    case kChar:
    case kBytea:
    case kText:
    case kBpchar:
    case kVarchar:
    case kJson:
    case kOutputText:
    case kUuid: return put_value(image, Value::of(content));
    case kName: return put_value(image, Value::of(content.substr(0, content.find('\0'))));
    case kInt2: return put_swapped<std::uint16_t>(content, image);
    case kInt4:
    case kOid:
    case kFloat4:
    case kDate: return put_swapped<std::uint32_t>(content, image);
    case kInt8:
    case kFloat8:
    case kTime:
    case kTimestamp:
    case kTimestampTz: return put_swapped<std::uint64_t>(content, image);
    case kTimeTz: return put_swapped<std::uint64_t, std::uint32_t>(content, image);
    case kInterval: return put_swapped<std::uint64_t, std::uint32_t, std::uint32_t>(content, image);
    case kNumeric: return put_numeric(content, image);
    case kJsonb: return put_jsonb(content, image);
  }
  throw Malformed{"a value has a type with no wire form"};
}

}  // namespace redogate::extract
