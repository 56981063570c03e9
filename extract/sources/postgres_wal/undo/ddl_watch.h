// Tells from the log alone what a transaction has changed besides rows.
#pragma once

#include <set>

#include "extract/sources/postgres_wal/dictionary/catalog_tracker.h"
#include "extract/sources/postgres_wal/dictionary/relations.h"
#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract {

// Follows the catalogs' pages, from any place in the log on.
class CatalogWatch {
 public:
  CatalogWatch(const Dictionary& present, const WalState& state);

  // For every record. True if `event` changes a catalog. `handle` then gets its rows, or one of Catalog::kOwed if they
  // cannot be read. Those of large objects are empty.
  bool take(const Record& record, const std::optional<HeapEvent>& event, const CatalogTracker::RowHandler& handle);
  void note_checkpoint(Lsn redo) { tracker_.trim_pages({redo, redo, 0}); }

 private:
  DatabaseId database_;
  CatalogTracker tracker_;
};

// Judges the catalog rows of one transaction. What is temporary does not count.
class DdlJudge {
 public:
  DdlJudge(const Dictionary& present, const Relations& chosen, bool is_for_all_tables)
      : present_{present}, chosen_{chosen}, is_for_all_tables_{is_for_all_tables} {}

  void take(Catalog catalog, Bytes row);
  std::set<std::string> finish();  // Each as "changes a large object". It is then ready for the next transaction.

 private:
  bool is_temporary_schema(Oid schema) const;
  void take_class(const ClassRow& table);

  const Dictionary& present_;
  const Relations& chosen_;
  bool is_for_all_tables_;
  std::set<std::string> findings_;
  std::set<Oid> altered_;
  std::set<Oid> temporary_;
};

}  // namespace redogate::extract
