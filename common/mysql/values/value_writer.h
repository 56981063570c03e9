// Puts MySQL's values into a row image, whether they come from a binlog, a query or a statement.
#pragma once

#include "common/change/row_image.h"
#include "common/change/zero_dates.h"
#include "common/mysql/values/column_type.h"
#include "common/params/settings.h"

namespace redogate::mysql {

struct Moment {
  CalendarDay date{};
  std::int64_t microseconds = 0;
};

std::optional<Moment> parse_moment(std::string_view text);  // 2024-02-29, or with 12:34:56.789 after it.

class ValueWriter {
 public:
  explicit ValueWriter(const OddValueSettings& settings);

  bool may_be_null(const ColumnType& type) const { return type.is_date() && settings_.zero_date == ""; }

  static void put_integer(ValueType type, std::uint64_t bits, ByteBuffer& image);
  static void put_time(std::int64_t microseconds, ByteBuffer& image);
  static void put_bits(std::uint64_t bits, std::uint32_t length, ByteBuffer& image);
  static void put_bytes(const ColumnType& type, Bytes bytes, ByteBuffer& image);  // The server cuts trailing zeros.
  void put_moment(Kind kind, Moment moment, ByteBuffer& image) const;
  void put_text(Bytes utf8, ByteBuffer& image) const;
  void put_json(Bytes text, ByteBuffer& image) const;
  // A value as a query gives it. False, with nothing put, if the column would not have just that.
  bool put_printed(const ColumnType& type, std::string_view text, ByteBuffer& image) const;

 private:
  const OddValueSettings& settings_;
  std::optional<Moment> for_zero_date_;
};

}  // namespace redogate::mysql
