// Exact arithmetic on numbers that are written in decimal, as PostgreSQL prints its integers, numerics and floats.
#pragma once

#include <optional>
#include <string>

#include "common/base/bytes.h"

namespace redogate {

// Each gives nothing for what is no finite number, or has more digits than a numeric can.
std::optional<std::string> plain_decimal(std::string_view text);  // With no exponent, plus sign or leading zero.
// `sign` is one of + - * / and \ for the remainder. A quotient is rounded to 20 places more than its dividend has.
std::optional<std::string> compute(char sign, std::string_view left, std::string_view right);

// -1, 0 or 1. NaN is above infinity, as on the server.
std::optional<int> compare_numbers(std::string_view left, std::string_view right);

// Appends a value to a row image, as a numeric. False if it is no number.
bool put_numeric_value(std::string_view text, ByteBuffer& image);

}  // namespace redogate
