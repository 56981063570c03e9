// The part of capture that adds the old row to an update or delete whose record lacks it.
#pragma once

#include "extract/sources/postgres_wal/capture/entry.h"
#include "extract/sources/postgres_wal/old_rows/page_demand.h"
#include "extract/sources/postgres_wal/old_rows/table_pages.h"

namespace redogate::extract {

class OldRows {
 public:
  OldRows(const SourceIdentity& source, const Dictionary& dictionary, Relations& relations, PageStore store,
          bool can_search);

  void follow(const Record& record) { pages_.follow(record); }
  bool is_needed(FileId file, const Relation* relation, const HeapEvent& event) {
    return event.has_old_tuple() && !event.old_is_whole && demand_.is_in(file, relation);
  }
  // It lives until the next call. Nothing if search() has to come first, which it need not if the row may not matter.
  std::optional<Entry> entry_for(FileId file, const HeapEvent& event, Lsn at, bool matters);
  void search(WalBytes& log, Lsn redo, const Signal& stop);

  void restore(FileSystem& files, const OpenTransaction& transaction);
  TablePages& pages() { return pages_; }
  PageDemand& demand() { return demand_; }
  void note_checkpoint(Lsn redo);
  std::uint64_t memory_bytes() const { return pages_.memory_bytes() + demand_.memory_bytes(); }

 private:
  bool is_wanted(FileId file);

  Relations& relations_;
  PageDemand demand_;
  TablePages pages_;
  ByteBuffer joined_;
  bool can_search_;
  PageId missing_{};
  Lsn missing_at_;
  int searches_ = 0;                   // This and the next are since the server's last checkpoint.
  std::set<FileId> searched_in_vain_;  // In all the log that there is.
};

}  // namespace redogate::extract
