// Positions in a source's log and in a trail.
//
// Only a kind of source knows what the numbers in an Lsn or a Csn mean. All other code only compares, stores and
// prints them, or takes a successor(). That is why an Lsn has no + or -: common/postgres/lsn_arithmetic.h has those.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/byte_reader.h"

namespace redogate {

// A place in the source's log. It never wraps, so it is ordered. The default value is before every place.
struct Lsn {
  std::uint64_t value = 0;

  friend constexpr auto operator<=>(Lsn, Lsn) = default;
};

std::string to_string(Lsn lsn);  // 0/1A01060
std::optional<Lsn> parse_lsn(std::string_view text);
// The same as one number, in the same order. It is what @GETENV, change tables and Kafka show.
constexpr std::uint64_t to_number(Lsn lsn) { return lsn.value; }
constexpr Lsn lsn_of_number(std::uint64_t number) { return {number}; }
// Either form, as an operator may give it. The result has a successor.
std::optional<Lsn> parse_lsn_or_number(std::string_view text);
// The least Lsn above `lsn`, which turns "after" into "at or after". No record need begin there.
constexpr Lsn successor(Lsn lsn) { return {lsn.value + 1}; }

// A transaction's identity and its place in commit order: where its commit record begins. The timeline comes first
// because a promoted standby uses LSNs again. The default value is before every transaction.
//
// Along the history that a trail holds, the LSN must grow by itself: snapshots, start filters and checkpoints compare
// it alone. The timeline only marks a fork, and is no place for the high bits of a position.
struct Csn {
  std::uint32_t timeline = 0;
  Lsn lsn;

  friend constexpr auto operator<=>(Csn, Csn) = default;
};

inline constexpr Csn kAfterEveryCsn{UINT32_MAX, {UINT64_MAX}};

// A trail goes on counting timelines over an upgrade of its source. This gives the upgraded server's own number, and
// timeline 1 for what is from before.
constexpr Csn without_earlier_timelines(Csn csn, std::uint32_t earlier) {
  if (earlier == 0 || csn == Csn{}) return csn;
  return {csn.timeline > earlier ? csn.timeline - earlier : 1, csn.lsn};
}

std::string to_string(Csn csn);         // The LSN, and the timeline if it is not the first.
std::string to_sortable_text(Csn csn);  // 00000001-0000000001A01060
// For rows that come from a snapshot and not from the log: the snapshot's place, or the next one above `last`.
Csn csn_of_copy(Lsn snapshot, Csn last = {});

// The stored forms, of 8 and 12 bytes. The readers throw Malformed.
inline void put_lsn(ByteBuffer& out, Lsn lsn) { out.put(lsn.value); }
inline void put_csn(ByteBuffer& out, Csn csn) {
  out.put(csn.timeline);
  put_lsn(out, csn.lsn);
}
inline void store_csn(char* to, Csn csn) {
  store(to, csn.timeline);
  store(to + sizeof csn.timeline, csn.lsn.value);
}
inline Csn load_csn(const char* from) {
  return {load<std::uint32_t>(from), {load<std::uint64_t>(from + sizeof(std::uint32_t))}};
}
inline Lsn read_lsn(ByteReader& reader, const char* field = "an LSN") { return {reader.read<std::uint64_t>(field)}; }
inline Csn read_csn(ByteReader& reader, const char* field = "a CSN") {
  return {reader.read<std::uint32_t>(field), read_lsn(reader, field)};
}

// A place in a trail, for the operator: a file's sequence number and the byte offset (RBA) in it.
struct TrailPosition {
  std::uint32_t sequence = 0;
  std::uint64_t offset = 0;

  friend constexpr auto operator<=>(TrailPosition, TrailPosition) = default;
};

}  // namespace redogate
