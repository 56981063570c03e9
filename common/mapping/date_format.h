// Dates and times in expressions. All are in UTC.
#pragma once

#include <optional>
#include <string>

#include "common/base/clock.h"

namespace redogate {

struct DateParts {
  int year = 1900, month = 1, day = 1, hour = 0, minute = 0, second = 0, microsecond = 0;

  bool is_valid() const;
};

// A format is made of YYYY, YY, MM, DD, HH, MI, SS and FFFFFF. Any other letter is a mistake.
bool is_date_format(std::string_view format);
// Sets the parts that the format has. False if the text does not begin that way.
bool read_date(std::string_view format, std::string_view text, DateParts& parts);
std::string write_date(std::string_view format, const DateParts& parts);

// As PostgreSQL prints a date or a timestamp, with its infinities and eras. Its later parts may be left out.
std::optional<Timestamp> parse_time(std::string_view text);

}  // namespace redogate
