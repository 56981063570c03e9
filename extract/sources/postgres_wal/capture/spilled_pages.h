// Pages of large objects that have been moved from the page cache to spill files. A later write may borrow from any of
// them, and they can be as many as the server logs between two checkpoints.
//
// A page is here or in the cache. Its whole chunk goes back to the cache before a record touches it, so no chunk is
// ever out of date, and a BR checkpoint can save them as they are.
#pragma once

#include <map>

#include "extract/sources/postgres_wal/dictionary/page_cache.h"
#include "extract/transactions/change_queue.h"

namespace redogate::extract {

class SpilledPages {
 public:
  // `saved` is what chunks() gave for a BR checkpoint.
  SpilledPages(FileSystem& files, ChunkStore& store, const std::vector<Chunk>& saved);

  bool empty() const { return chunks_.empty(); }
  void add(const std::vector<Blob>& pages);               // As the cache saves them.
  std::size_t bring_back(PageId page, PageCache& cache);  // Returns how many came with it; none if it is not here.
  void forget_changed_before(Lsn redo);                   // Their next change brings an image.
  std::vector<Chunk> chunks() const;

 private:
  struct Held {
    Chunk chunk;
    Lsn changed{};  // The latest of its pages.
    std::vector<PageId> pages{};
  };

  void hold(const Chunk& chunk, Bytes entries);
  void forget(std::uint64_t chunk);

  FileSystem& files_;
  ChunkStore& store_;
  std::map<std::uint64_t, Held> chunks_;  // By id.
  std::map<PageId, std::uint64_t> chunk_of_;
};

}  // namespace redogate::extract
