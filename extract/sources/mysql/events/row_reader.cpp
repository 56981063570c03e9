#include "extract/sources/mysql/events/row_reader.h"

#include <algorithm>
#include <array>

#include "common/mapping/decimal.h"
#include "extract/sources/mysql/events/decimals.h"
#include "extract/sources/mysql/events/json.h"

namespace redogate::extract::binlog {
namespace {

constexpr std::int64_t kMicrosecondsOfSecond = 1'000'000;
constexpr std::array<std::int64_t, 4> kUnitOfFraction{0, 10'000, 100, 1};  // By its bytes.

std::size_t bytes_of_fraction(const ColumnType& type) { return (type.scale + 1) / 2; }

std::int64_t read_fraction(const ColumnType& type, ByteReader& rows) {
  const std::size_t size = bytes_of_fraction(type);
  return static_cast<std::int64_t>(read_big(rows, size, "a fraction")) * kUnitOfFraction.at(size);
}

std::int64_t microseconds_of_clock(std::uint64_t bits) {
  return static_cast<std::int64_t>(((bits >> 12) * 60 + ((bits >> 6) & 63)) * 60 + (bits & 63)) * kMicrosecondsOfSecond;
}

// The clock and its fraction are one number, which is stored with an offset of half its range.
std::int64_t read_time(const ColumnType& type, ByteReader& rows) {
  const std::size_t size = bytes_of_fraction(type);
  const std::uint64_t zero = std::uint64_t{0x800000} << (8 * size);
  const std::uint64_t stored = read_big(rows, 3 + size, "a TIME");
  const std::uint64_t bits = stored < zero ? zero - stored : stored - zero;
  const auto fraction = static_cast<std::int64_t>(bits & ((std::uint64_t{1} << (8 * size)) - 1));
  const std::int64_t time = microseconds_of_clock(bits >> (8 * size)) + fraction * kUnitOfFraction.at(size);
  return stored < zero ? -time : time;
}

Moment read_moment(const ColumnType& type, ByteReader& rows) {
  constexpr std::int64_t kSecondsOfDay = 86'400;
  constexpr std::int64_t kDaysFrom1970To2000 = 10'957;
  if (type.kind == Kind::kDate) {
    const auto bits = static_cast<unsigned>(read_little(rows, 3, "a DATE"));
    return {{bits >> 9, (bits >> 5) & 15, bits & 31}};
  }
  if (type.kind == Kind::kDatetime) {
    const std::uint64_t bits = read_big(rows, 5, "a DATETIME") & 0x7FFFFFFFFF;
    const auto months = static_cast<unsigned>(bits >> 22);
    return {{months / 13, months % 13, static_cast<unsigned>(bits >> 17) & 31},
            microseconds_of_clock(bits & 0x1FFFF) + read_fraction(type, rows)};
  }
  const std::int64_t seconds = rows.read_big_endian<std::uint32_t>("a TIMESTAMP");
  const std::int64_t fraction = read_fraction(type, rows);
  if (seconds == 0 && fraction == 0) return {};
  return {calendar_day(seconds / kSecondsOfDay - kDaysFrom1970To2000),
          seconds % kSecondsOfDay * kMicrosecondsOfSecond + fraction};
}

std::uint64_t read_integer(const ColumnType& type, ByteReader& rows) {
  const std::uint64_t bits = read_little(rows, type.length, "an integer");
  const std::uint64_t sign = type.is_unsigned ? 0 : std::uint64_t{1} << (8 * type.length - 1);
  return (bits ^ sign) - sign;
}

Bytes take_sized(const MappedColumn& column, ByteReader& rows) {
  return rows.take(read_little(rows, column.width, "a value's length"), "a value");
}

}  // namespace

void RowReader::read(const TableMap& map, const RowsEvent& event, ByteReader& rows) {
  old_image_.reset(kMiB);
  new_image_.reset(kMiB);
  old_json_.clear();
  if (event.operation != Operation::kInsert) read_image(map, {}, rows, old_image_);
  if (event.operation == Operation::kDelete) return;
  const bool has_edits = event.is_partial && (read_packed(rows, "the options of a row") & 1) != 0;
  read_image(map, rows.take(has_edits ? (old_json_.size() + 7) / 8 : 0, "the edited columns"), rows, new_image_);
}

// `edited` has a bit for each JSON column, or none at all.
void RowReader::read_image(const TableMap& map, Bytes edited, ByteReader& rows, ByteBuffer& image) {
  const Bytes nulls = rows.take((map.columns.size() + 7) / 8, "the NULLs of a row");
  std::size_t place = 0;
  std::size_t json = 0;
  for (const MappedColumn& column : map.columns) {
    const bool is_null = bit_at(nulls, place++);
    if (is_null) put_state(image, ValueState::kNull);
    if (column.type.kind != Kind::kJson) {
      if (!is_null) read_value(column, rows, image);
      continue;
    }
    const Bytes value = is_null ? Bytes{} : take_sized(column, rows);
    const bool is_edited = !edited.empty() && bit_at(edited, json);
    if (!is_null) writer_.put_json(is_edited ? edited_json_text(old_json_[json], value) : json_text(value), image);
    if (&image == &old_image_) old_json_.push_back(value);
    ++json;
  }
}

void RowReader::read_value(const MappedColumn& column, ByteReader& rows, ByteBuffer& image) {
  constexpr unsigned kFirstYear = 1900;
  const ColumnType& type = column.type;
  switch (type.kind) {
    case Kind::kInteger: return ValueWriter::put_integer(value_type_of(type), read_integer(type, rows), image);
    case Kind::kFloat: return ValueWriter::put_integer(ValueType::kInt4, rows.read<std::uint32_t>("a FLOAT"), image);
    case Kind::kDouble: return ValueWriter::put_integer(ValueType::kInt8, rows.read<std::uint64_t>("a DOUBLE"), image);
    case Kind::kDecimal: put_numeric_value(read_decimal(rows, type.length, type.scale), image); return;
    case Kind::kBit: return ValueWriter::put_bits(read_big(rows, (type.length + 7) / 8, "bits"), type.length, image);
    case Kind::kYear: {
      const unsigned year = rows.read<std::uint8_t>("a YEAR");
      return ValueWriter::put_integer(ValueType::kInt2, year == 0 ? 0 : kFirstYear + year, image);
    }
    case Kind::kTime: return ValueWriter::put_time(read_time(type, rows), image);
    case Kind::kDate:
    case Kind::kDatetime:
    case Kind::kTimestamp: return writer_.put_moment(type.kind, read_moment(type, rows), image);
    case Kind::kEnum:
    case Kind::kSet: return read_labels(column, rows, image);
    default: return read_string(column, rows, image);
  }
}

void RowReader::read_string(const MappedColumn& column, ByteReader& rows, ByteBuffer& image) {
  Bytes value = take_sized(column, rows);
  std::string inflated;
  if (column.is_compressed && !value.empty()) value = inflated = inflate_mariadb(value);
  if (!column.type.is_text()) return ValueWriter::put_bytes(column.type, value, image);
  value = column.set->to_utf8(value, room_);
  writer_.put_text(column.type.kind == Kind::kChar ? value.substr(0, value.find_last_not_of(' ') + 1) : value, image);
}

// An ENUM counts from 1. Its 0 is the empty text that a wrong value has become.
void RowReader::read_labels(const MappedColumn& column, ByteReader& rows, ByteBuffer& image) {
  const std::vector<std::string>& labels = column.type.labels;
  std::uint64_t bits = read_little(rows, column.width, "a label");
  if ((column.type.kind == Kind::kEnum ? bits : std::bit_width(bits)) > labels.size())
    throw Malformed{"a value has a label that its column lacks"};
  if (column.type.kind == Kind::kEnum) return writer_.put_text(bits == 0 ? Bytes{} : labels[bits - 1], image);
  room_.clear();
  for (; bits != 0; bits &= bits - 1)
    room_.append(room_.empty() ? "" : ",").append(labels[static_cast<std::size_t>(std::countr_zero(bits))]);
  writer_.put_text(room_, image);
}

}  // namespace redogate::extract::binlog
