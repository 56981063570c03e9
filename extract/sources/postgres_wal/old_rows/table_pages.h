// Gives the row that an update or delete has changed, where its record names only a page and a slot.
//
// A page's first change after a redo point logs its image or initialises it, and every later change is logged. So the
// pages of the tables that need it are played here as a standby would play them, whether or not their writers commit.
// A tuple's values never change, and it keeps its slot until it is pruned. Nothing is asked of visibility.
//
// Why no row is wrong. A page that is here gets every later record of its own, and is otherwise forgotten as a whole.
// So it may be absent, but is never stale. Each page knows the last record that it reflects, and passes over earlier
// ones, so a stretch of log can be played again for the pages that are absent. And each record is checked against its
// page: a new tuple needs a free slot and room, an old one must be there, and an image must show the same old tuple,
// marked with the record's own xmax.
//
// Crashes. A normal restart reads from a redo point, and a BR checkpoint saves the pages. A page can still be absent
// if its table only got inserts until then or has lost its key, and after a promotion (see dictionary/page_cache.h).
// The pages are only a cache of the log, so search() then reads that again.
#pragma once

#include <bitset>
#include <set>

#include "common/base/waiting.h"
#include "extract/sources/postgres_wal/old_rows/page_store.h"
#include "extract/sources/postgres_wal/wal/heap_event.h"
#include "extract/sources/postgres_wal/wal/source_identity.h"
#include "extract/sources/postgres_wal/wal/wal_bytes.h"

namespace redogate::extract {

// A record that does not fit its page throws Malformed.
class TablePages {
 public:
  using IsWanted = std::function<bool(FileId)>;

  TablePages(const SourceIdentity& source, PageStore store, IsWanted is_wanted)
      : source_{source}, version_{source.wal_version()}, store_{std::move(store)}, is_wanted_{std::move(is_wanted)} {}

  // For every record, since a page's first image can come with any: a lock, a prune, a hint.
  void follow(const Record& record) {
    if (record.manager != ResourceManager::kHeap && record.manager != ResourceManager::kHeap2 &&
        record.manager != ResourceManager::kXlog)
      return;
    for (const BlockReference& block : record.blocks()) {
      if (!block.image.empty() || block.starts_empty || may_be_followed_[block.file.filenode % may_be_followed_.size()])
        return play(record);
    }
  }
  // After follow() of its record. It is empty if the page is absent, and lives until the next call.
  Bytes old_tuple(const HeapEvent& event);
  PageId page_of_old_tuple(const HeapEvent& event) const { return page_of(event.block_of_old_tuple()); }

  // Plays the log before the record at `to` again: from the redo point, and then from ever further back, until it has
  // the page. False if all the log that there is lacks it. It may be run again after an exception.
  bool search(WalBytes& log, PageId wanted, Lsn redo, Lsn to, const Signal& stop);

  void note_checkpoint(Lsn redo);
  std::vector<Chunk> save(Lsn redo) { return store_.save(redo); }
  void restore(const std::vector<Chunk>& saved);
  std::uint64_t memory_bytes() const { return store_.memory_bytes(); }

 private:
  PageId page_of(const BlockReference& block) const { return {source_.database.id_of(block.file), block.number}; }
  void begin_to_follow(FileId file);
  bool follows(const BlockReference& block);
  void play(const Record& record);
  void play_block(const Record& record, const BlockReference& block, const std::optional<HeapEvent>& event);
  void take_image(const Record& record, const BlockReference& block, const std::optional<HeapEvent>& event);
  void play_again(WalBytes& log, Lsn from, Lsn to, const Signal& stop);

  const SourceIdentity& source_;
  const WalVersion& version_;
  PageStore store_;
  IsWanted is_wanted_;
  std::set<FileId> followed_;
  std::bitset<4096> may_be_followed_;  // A filter by filenode, which spares most records any search.
  Lsn redo_;
  Lsn searched_from_;                         // By the latest search since that redo point.
  std::optional<std::vector<PageId>> found_;  // By the search under way.
};

}  // namespace redogate::extract
