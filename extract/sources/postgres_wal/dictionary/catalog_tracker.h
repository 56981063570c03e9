// Turns the WAL's changes to catalog pages into rows put into, or removed from, the dictionary.
//
// It works in the order of the log, before any commit is known, and keeps two things: which files hold the catalogs,
// and the tuples of their pages (PageCache). A record is applied to its page, and the tuple that it wrote or deleted is
// reported. An update is reported as its new row alone, which replaces the row with the same key. Whether a reported
// row counts is decided later, by the commit or abort of its transaction.
//
// VACUUM FULL and CLUSTER move a catalog to a new file, and write to it before they commit. So a file is followed from
// the first pg_class row that gives it to a catalog. If that transaction aborts, nothing more is written to the file.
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

  // SET TABLESPACE copies a table's pages before pg_class says whose they are. A file that is filled by a transaction
  // which has locked a catalog is therefore tentative: its images are kept in case it turns out to be that catalog's.
  bool is_tentative = false;

  friend bool operator==(const CatalogFile&, const CatalogFile&) = default;
};

struct CatalogChange {
  Catalog catalog;
  bool removed;
  Bytes row;
  Bytes replaced{};  // The row that an update replaced, unless the dictionary has it with all its fields.
};

// All throw Malformed.
class CatalogTracker {
 public:
  using RowHandler = std::function<void(const CatalogChange&)>;

  CatalogTracker(const Dictionary& dictionary, const WalVersion& version, DatabaseId database,
                 std::vector<CatalogFile> files, PageCache pages, bool with_large_objects);

  bool may_be_known(FileId file) const { return may_be_known_[filenode_of(file) % may_be_known_.size()]; }
  std::optional<Catalog> catalog_in(FileId file, Lsn at) const {
    if (!may_be_known(file)) return std::nullopt;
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
  void follow(Catalog catalog, const HeapEvent& event, Lsn at, Xid writer, const RowHandler& handle);

  // These three are for log in which a page's first change since `redo` may bring no image.
  std::optional<TupleId> missing_tuple(const HeapEvent& event) const;  // One that follow() needs.
  void expect_change(const HeapEvent& event, Lsn redo, Lsn at);
  void apply_to_page(Catalog catalog, const HeapEvent& event, Lsn at);  // As far as it can, and reports nothing.

  void trim_pages(const PageCache::Limits& limits);
  // So many have come into the cache since they were last taken out.
  std::uint64_t& large_object_pages() { return large_object_pages_; }
  std::vector<Blob> take_out_large_objects();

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
  void follow_pages(Catalog catalog, const HeapEvent& event, Lsn at, Xid writer, const RowHandler& handle);
  void store_tuples(const HeapEvent& event, Lsn at);
  void follow_unseen_page(Catalog catalog, const HeapEvent& event, Lsn at, Xid writer, const RowHandler& handle);
  std::string replaced_row(Catalog catalog, const HeapEvent& event);
  void track(FileId file, Oid table, Lsn at);

  const Dictionary& dictionary_;
  const WalVersion& version_;
  DatabaseId database_;
  std::vector<CatalogFile> files_;
  std::vector<CatalogLayout> layouts_;
  PageCache pages_;
  bool with_large_objects_;
  std::uint64_t large_object_pages_ = 0;
  std::vector<Xid> may_move_catalogs_;  // The open transactions that have locked a catalog exclusively.
  std::bitset<4096> may_be_known_;      // A filter by filenode, which spares most records the search of `files_`.
};

}  // namespace redogate::extract
