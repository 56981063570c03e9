#include "common/daemon/safe_json.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/params/encoding.h"

namespace redogate {
namespace {

// As character_size(), but also 0 for what has only the shape of a character.
std::size_t strict_size(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  const std::size_t size = params::character_size(text);
  if (size < 3) return size;
  const unsigned start = first * 256U + static_cast<unsigned char>(text[1]);
  const bool is_overlong = (first == 0xE0 && start < 0xE0A0) || (first == 0xF0 && start < 0xF090);
  const bool is_surrogate = first == 0xED && start >= 0xEDA0;
  return is_overlong || is_surrogate || start >= 0xF490 ? 0 : size;
}

}  // namespace

std::string safe_json(std::string_view json) {
  std::string safe;
  safe.reserve(json.size());
  while (!json.empty()) {
    const auto first = static_cast<unsigned char>(json.front());
    const std::size_t size = first < 0x80 ? 1 : strict_size(json);
    const auto last = static_cast<unsigned char>(json[size == 0 ? 0 : size - 1]);
    if (size == 0) {
      safe += "\uFFFD";
    } else if (first == 0x7F || (first == 0xC2 && last < 0xA0)) {
      safe += fmt::format("\\u{:04x}", last);
    } else {
      safe += json.substr(0, size);
    }
    json.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return safe;
}

}  // namespace redogate
