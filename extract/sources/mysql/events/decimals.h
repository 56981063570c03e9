#pragma once

#include "common/base/byte_reader.h"

namespace redogate::extract::binlog {

// A DECIMAL(digits, scale) as text. Throws Malformed.
std::string read_decimal(ByteReader& reader, std::uint32_t digits, std::uint32_t scale);

}  // namespace redogate::extract::binlog
