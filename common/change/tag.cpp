#include "common/change/tag.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace redogate {
namespace {

constexpr std::size_t kMostDigits = 14;
constexpr std::uint64_t kMark = 0xF0;  // In the highest byte, with the number of digits. No log gets that far.

}  // namespace

std::optional<std::string> normal_tag(std::string_view text) {
  const std::string tag = std::string(text.size() % 2, '0') + to_upper(text);
  const bool fits = !tag.empty() && tag.size() <= kMostDigits && tag.find_first_not_of("0123456789ABCDEF") == tag.npos;
  return fits ? std::optional{tag} : std::nullopt;
}

Lsn origin_position_of(const std::string& tag) { return {(kMark | tag.size()) << 56 | std::stoull(tag, nullptr, 16)}; }

std::string tag_at(Lsn origin_position) {
  const std::uint64_t head = origin_position.value >> 56;
  if ((head & kMark) != kMark) return std::string{kForeignTag};
  return fmt::format("{:0{}X}", origin_position.value << 8 >> 8, head - kMark);
}

}  // namespace redogate
