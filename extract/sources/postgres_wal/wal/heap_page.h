// The layout of a table's page, as in storage/bufpage.h and storage/itemid.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace redogate::extract {

// Offsets in PageHeaderData.
namespace heap_page {
inline constexpr std::size_t kEndOfSlots = 12;     // pd_lower
inline constexpr std::size_t kStartOfTuples = 14;  // pd_upper
inline constexpr std::size_t kEndOfTuples = 16;    // pd_special
inline constexpr std::size_t kFirstSlot = 24;      // pd_linp
inline constexpr std::size_t kMostSlots = 291;     // MaxHeapTuplesPerPage
}  // namespace heap_page

struct ItemIdData {
  std::uint32_t bits = 0;

  static ItemIdData of_tuple(std::size_t offset, std::size_t length) {
    return {static_cast<std::uint32_t>(offset | 1U << 15 | length << 17)};
  }
  std::size_t offset() const { return bits & 0x7FFF; }      // lp_off
  bool has_tuple() const { return (bits >> 15 & 3) == 1; }  // lp_flags is LP_NORMAL.
  std::size_t length() const { return bits >> 17; }         // lp_len
};

}  // namespace redogate::extract
