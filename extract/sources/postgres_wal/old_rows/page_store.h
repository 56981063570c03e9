// Holds tables' pages within a budget of memory. Those that were changed longest ago go to a spill file, where each
// takes a slot of the same size until it is needed again.
//
// A BR checkpoint takes a spill file over as it is. From then on no slot of that file is written again.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <map>
#include <set>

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

  // Only the pages of such files spill under a limit on the disk, and are all saved. The log has the others.
  void note_use(FileId file) { used_.insert(file); }
  void forget(PageId id);
  void forget_files(const std::function<bool(FileId)>& is_gone);
  // Of the pages that were last changed before `lsn`, only the latest stay, in a share of the memory.
  void thin_out_before(Lsn lsn);

  std::vector<Chunk> save(Lsn changed_since);                 // For a BR checkpoint.
  std::set<FileId> restore(const std::vector<Chunk>& saved);  // Returns their files. Throws Malformed.

  std::uint64_t memory_bytes() const;

 private:
  struct Spilled {
    Lsn changed;
    std::uint32_t file;
    std::uint32_t slot;
    std::uint32_t crc;
  };
  struct SpillFile {
    ChunkPlace slot;  // Any one. It has the file, and their size.
    std::size_t pages = 0;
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
  ChunkPlace place_of(const Spilled& spilled) const;
  void release(const Spilled& spilled);
  PageId restore_page(ByteReader& saved);
  void forget_spilled(const std::function<bool(PageId, Lsn)>& is_gone);

  FileSystem& files_;
  ChunkStore& spill_;
  CacheLimits limits_;
  std::function<void()> before_spill_;
  boost::unordered_flat_map<PageId, std::unique_ptr<Held>, Hash> in_memory_;
  boost::unordered_flat_map<PageId, Spilled, Hash> spilled_;
  std::set<FileId> used_;
  PageId latest_id_{};
  Held* latest_ = nullptr;

  std::map<std::uint32_t, SpillFile> spill_files_;
  std::uint32_t own_file_ = 0;             // The one that may be written.
  std::vector<std::uint32_t> free_slots_;  // In that.
  ByteBuffer written_;
  std::optional<ChunkReader> reader_;
};

}  // namespace redogate::extract
