#pragma once

#include <string>

#include "common/base/bytes.h"
#include "common/change/table_definition.h"

namespace redogate {

// Appends the text that PostgreSQL prints for a value, with time zone UTC and ISO dates. Throws Malformed.
void append_value_text(ValueType type, Bytes wire, std::string& out);
std::string value_text(ValueType type, Bytes wire);

}  // namespace redogate
