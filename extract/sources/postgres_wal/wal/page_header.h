// XLogPageHeaderData, with which each page of the WAL begins.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/base/bytes.h"

namespace redogate::extract::page_header {

inline constexpr std::size_t kShortBytes = 24;  // SizeOfXLogShortPHD
inline constexpr std::size_t kLongBytes = 40;   // SizeOfXLogLongPHD, on a segment's first page.

// Offsets.
inline constexpr std::size_t kMagic = 0;            // xlp_magic
inline constexpr std::size_t kFlags = 2;            // xlp_info
inline constexpr std::size_t kAddress = 8;          // xlp_pageaddr
inline constexpr std::size_t kContinuedBytes = 16;  // xlp_rem_len
inline constexpr std::size_t kSystemId = 24;        // XLogLongPageHeaderData.xlp_sysid

inline constexpr std::uint16_t kContinuesRecord = 1;  // XLP_FIRST_IS_CONTRECORD
inline constexpr std::uint16_t kAbandonsRecord = 8;   // XLP_FIRST_IS_OVERWRITE_CONTRECORD

inline bool is_of_some_version(const char* header) { return load<std::uint16_t>(header + kMagic) >> 12 == 0xD; }

// What is left of a record that began on an earlier page.
inline std::size_t continued_bytes(const char* header) {
  const bool continues = (load<std::uint16_t>(header + kFlags) & kContinuesRecord) != 0;
  return continues ? load<std::uint32_t>(header + kContinuedBytes) : 0;
}

}  // namespace redogate::extract::page_header
