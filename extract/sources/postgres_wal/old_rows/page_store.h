// Holds tables' pages within a budget of memory. Those that were changed longest ago go to a spill file, where each
// takes a slot of the same size until it is needed again. Nothing here outlives the process.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>

#include "extract/sources/postgres_wal/old_rows/table_page.h"
#include "extract/transactions/open_transactions.h"

namespace redogate::extract {

class PageStore {
 public:
  struct Held {
    Lsn changed;  // By the latest record that the page reflects.
    TablePage page;
  };

  PageStore(FileSystem& files, ChunkStore& spill, CacheLimits limits, std::function<void()> before_spill)
      : files_{files}, spill_{spill}, limits_{limits}, before_spill_{std::move(before_spill)} {}

  std::optional<Lsn> changed_at(PageId id) const;  // Nothing if it is not here.
  // These three give what lives until the next call of any of them.
  Held* find_in_memory(PageId id) { return latest_ != nullptr && latest_id_ == id ? latest_ : look_up(id); }
  Held* find(PageId id);
  Held& make(PageId id);  // In place of any that is here. The caller fills it.

  void forget(PageId id);
  void forget_files(const std::function<bool(FileId)>& is_gone);
  // Of the pages that were last changed before `lsn`, only the latest stay, in a share of the memory.
  void thin_out_before(Lsn lsn);

  std::uint64_t memory_bytes() const;

 private:
  struct Spilled {
    Lsn changed;
    std::uint32_t slot;
    std::uint32_t crc;
  };
  struct Hash {
    std::size_t operator()(PageId id) const {
      return static_cast<std::size_t>(id.file) * 0x9E3779B97F4A7C15 + id.number;
    }
  };

  Held* look_up(PageId id);
  std::vector<std::pair<Lsn, PageId>> oldest_first() const;
  void make_room();
  void write_out(PageId id, const Held& held);
  void forget_spilled(const std::function<bool(PageId, Lsn)>& is_gone);

  FileSystem& files_;
  ChunkStore& spill_;
  CacheLimits limits_;
  std::function<void()> before_spill_;
  boost::unordered_flat_map<PageId, std::unique_ptr<Held>, Hash> in_memory_;
  boost::unordered_flat_map<PageId, Spilled, Hash> spilled_;
  PageId latest_id_{};
  Held* latest_ = nullptr;

  ChunkPlace slot_;  // Any one. It has the file, and their size.
  std::vector<std::uint32_t> free_slots_;
  std::optional<ChunkReader> reader_;
};

}  // namespace redogate::extract
