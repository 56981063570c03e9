#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace redogate {

// A byte position in the source's log. It never wraps, so it is ordered.
struct Lsn {
  std::uint64_t value = 0;

  friend constexpr auto operator<=>(Lsn, Lsn) = default;
  friend constexpr Lsn operator+(Lsn at, std::uint64_t bytes) { return {at.value + bytes}; }
  friend constexpr std::uint64_t operator-(Lsn later, Lsn earlier) { return later.value - earlier.value; }
};

std::string to_string(Lsn lsn);  // 0/1A01060
std::optional<Lsn> parse_lsn(std::string_view text);

// A transaction's identity and its place in commit order: where its commit record begins. The timeline comes first
// because a promoted standby uses LSNs again. The default value is before every transaction.
struct Csn {
  std::uint32_t timeline = 0;
  Lsn lsn;

  friend constexpr auto operator<=>(Csn, Csn) = default;
};

std::string to_string(Csn csn);  // The LSN, and the timeline if it is not the first.

// A place in a trail, for the operator: a file's sequence number and the byte offset (RBA) in it.
struct TrailPosition {
  std::uint32_t sequence = 0;
  std::uint64_t offset = 0;

  friend constexpr auto operator<=>(TrailPosition, TrailPosition) = default;
};

}  // namespace redogate
