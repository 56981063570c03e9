// Stands before a map from table definitions, for code that looks one up for each row.
#pragma once

#include <array>

#include "common/change/table_definition.h"

namespace redogate {

// It holds pointers into that map, so clear it whenever entries go or move.
template <typename Entry>
class TableCache {
 public:
  template <typename Search>
  Entry& find(const TableDefinition* table, Search search) {
    Slot& slot = slots_[reinterpret_cast<std::uintptr_t>(table) * 0x9E3779B97F4A7C15 >> (64 - kSlotBits)];
    if (slot.table != table) [[unlikely]]
      slot = {table, search()};
    return *slot.entry;
  }
  void clear() { slots_.fill({}); }

 private:
  static constexpr int kSlotBits = 9;
  struct Slot {
    const TableDefinition* table = nullptr;
    Entry* entry = nullptr;
  };

  std::array<Slot, 1 << kSlotBits> slots_{};
};

}  // namespace redogate
