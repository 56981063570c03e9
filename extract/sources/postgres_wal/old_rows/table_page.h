// One page of a table, in the server's own layout. Only which tuples it has, and their values, are kept up to date.
#pragma once

#include "extract/sources/postgres_wal/wal/heap_page.h"
#include "extract/sources/postgres_wal/wal/record.h"

namespace redogate::extract {

// Tuples are in their logged form. A change that the server could not have made to this page throws Malformed.
class TablePage {
 public:
  void start_empty();
  void load_image(const BlockReference& block, const WalVersion& version);
  void restore(Bytes saved);
  Bytes bytes() const { return {bytes_.data(), bytes_.size()}; }

  Bytes tuple(std::size_t slot) const;            // Empty if there is none.
  std::uint32_t xmax_of(std::size_t slot) const;  // Of a tuple, as the latest image had it.
  void add(std::size_t slot, Bytes tuple);
  void remove(std::size_t slot);

 private:
  std::size_t field(std::size_t offset) const { return load<std::uint16_t>(bytes_.data() + offset); }
  void set_field(std::size_t offset, std::size_t value) {
    store(bytes_.data() + offset, static_cast<std::uint16_t>(value));
  }
  std::size_t slot_count() const;
  ItemIdData item(std::size_t slot) const;
  void set_item(std::size_t slot, ItemIdData item);
  bool has_room(std::size_t slot, std::size_t bytes) const;
  void check() const;
  void close_gaps();

  std::array<char, kPageBytes> bytes_{};
};

}  // namespace redogate::extract
