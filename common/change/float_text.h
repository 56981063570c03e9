#pragma once

#include <string>

namespace redogate {

// The shortest text that reads back as the same number, with the digits that PostgreSQL picks.
void append_float_text(float value, std::string& out);
void append_float_text(double value, std::string& out);

}  // namespace redogate
