// Turns the WAL's changes to catalog pages into rows put into, or removed from, the dictionary.
#pragma once

#include <bitset>
#include <functional>
#include <vector>

#include "extract/sources/postgres_wal/dictionary/catalog_layout.h"
#include "extract/sources/postgres_wal/dictionary/catalog_rows.h"
#include "extract/sources/postgres_wal/dictionary/page_cache.h"
#include "extract/sources/postgres_wal/wal/heap_event.h"

namespace redogate::extract {

// A file that holds a catalog, or did, or will once a VACUUM FULL commits.
struct CatalogFile {
  static constexpr Lsn kNotDropped{UINT64_MAX};

  FileId file;
  Catalog catalog;
  Lsn added{};
  Lsn dropped = kNotDropped;  // It is remembered for as long as a restart may read from before this.

  // SET TABLESPACE copies the pages before pg_class says whose they are. Until it does, only images are taken.
  bool is_tentative = false;

  friend bool operator==(const CatalogFile&, const CatalogFile&) = default;
};

struct CatalogChange {
  Catalog catalog;
  bool removed;
  Bytes row;
  std::size_t replaced_bytes = 0;  // The size of the row that an update replaced; given only for large objects.
};

// All throw Malformed.
class CatalogTracker {
 public:
  using RowHandler = std::function<void(const CatalogChange&)>;

  CatalogTracker(const Dictionary& dictionary, const WalVersion& version, DatabaseId database,
                 std::vector<CatalogFile> files, PageCache pages, bool with_large_objects);

  std::optional<Catalog> catalog_in(FileId file, Lsn at) const {
    if (!may_be_known_[filenode_of(file) % may_be_known_.size()]) return std::nullopt;
    for (const CatalogFile& known : files_) {
      if (known.file == file && at <= known.dropped && !known.is_tentative) return known.catalog;
    }
    return std::nullopt;
  }

  // For every record, since a page's first image can come with any: a lock, a prune, a hint.
  void take_images(const Record& record) {
    for (const BlockReference& block : record.blocks()) {
      if (!block.image.empty() || block.starts_empty) take_image(block, record);
    }
  }
  // For a row record in a catalog's file, after its images.
  void follow(Catalog catalog, const HeapEvent& event, Lsn at, const RowHandler& handle);

  // True if the table is a catalog, which the transaction may now move.
  bool table_locked(Xid by, Oid table);
  void transaction_ended(Xid xid) { std::erase(may_move_catalogs_, xid); }
  void shared_files_mapped(Oid tablespace, Bytes pairs, Lsn at);
  void file_dropped(const FileLocator& file, Lsn at);
  void forget_files_dropped_before(Lsn restart);

  const std::vector<CatalogFile>& files() const { return files_; }
  PageCache& pages() { return pages_; }

 private:
  void take_image(const BlockReference& block, const Record& record);
  void take_tentative_image(const BlockReference& block, const Record& record);
  void settle_tentative_file(const ClassRow& table);
  PageId page_of(const BlockReference& block) const { return {database_.id_of(block.file), block.number}; }
  std::string updated_tuple(const HeapEvent& event) const;
  void follow_pages(Catalog catalog, const HeapEvent& event, Lsn at, const RowHandler& handle);
  void track(FileId file, Oid table, Lsn at);

  const WalVersion& version_;
  DatabaseId database_;
  std::vector<CatalogFile> files_;
  std::vector<CatalogLayout> layouts_;
  PageCache pages_;
  bool with_large_objects_;
  std::vector<Xid> may_move_catalogs_;
  std::bitset<4096> may_be_known_;  // By filenode: it spares most records the search.
};

}  // namespace redogate::extract
