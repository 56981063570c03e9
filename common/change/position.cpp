#include "common/change/position.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace redogate {
namespace {

std::optional<std::uint32_t> parse_hex(std::string_view text) {
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, 16);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace

std::string to_string(Lsn lsn) { return fmt::format("{:X}/{:X}", lsn.value >> 32, lsn.value & 0xFFFF'FFFF); }

std::optional<Lsn> parse_lsn(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto high = parse_hex(text.substr(0, slash));
  const auto low = parse_hex(text.substr(slash + 1));
  if (!high || !low) return std::nullopt;
  return Lsn{std::uint64_t{*high} << 32 | *low};
}

std::optional<Lsn> parse_lsn_or_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const std::optional<Lsn> lsn = error == std::errc{} && end == text.end() ? Lsn{number} : parse_lsn(text);
  if (lsn == Lsn{UINT64_MAX}) return std::nullopt;
  return lsn;
}

std::string to_sortable_text(Csn csn) { return fmt::format("{:08X}-{:016X}", csn.timeline, csn.lsn.value); }

Csn csn_of_copy(Lsn snapshot, Csn last) { return {1, std::max(snapshot, successor(last.lsn))}; }

std::string to_string(Csn csn) {
  return csn.timeline <= 1 ? to_string(csn.lsn) : fmt::format("{} (timeline {})", to_string(csn.lsn), csn.timeline);
}

}  // namespace redogate
