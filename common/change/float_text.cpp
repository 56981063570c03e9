#include "common/change/float_text.h"

#include <array>

// These headers redefine printf and more, so they come last and stay in this file.
extern "C" {
#include <postgres_fe.h>

#include <common/shortest_dec.h>
}

namespace redogate {

void append_float_text(float value, std::string& out) {
  std::array<char, FLOAT_SHORTEST_DECIMAL_LEN> text;
  out.append(text.data(), static_cast<std::size_t>(float_to_shortest_decimal_bufn(value, text.data())));
}

void append_float_text(double value, std::string& out) {
  std::array<char, DOUBLE_SHORTEST_DECIMAL_LEN> text;
  out.append(text.data(), static_cast<std::size_t>(double_to_shortest_decimal_bufn(value, text.data())));
}

}  // namespace redogate
