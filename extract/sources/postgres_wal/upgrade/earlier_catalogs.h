// Takes a dictionary back to a place in the log at which no transaction was open.
//
// What a catalog row was at that place is what the first committed change since then found there: the row that it
// replaced or removed, or none if it inserted one. A row with no such change is as the dictionary has it. So the log
// must be given from that place on, at least as far as the dictionary's snapshot.
#pragma once

#include <map>
#include <unordered_map>

#include "extract/sources/postgres_wal/dictionary/catalog_tracker.h"
#include "extract/sources/postgres_wal/wal/control_event.h"
#include "extract/sources/postgres_wal/wal/source_identity.h"

namespace redogate::extract {

class EarlierCatalogs {
 public:
  // `files` are those of the dictionary's time.
  EarlierCatalogs(const SourceIdentity& source, Dictionary& dictionary, std::vector<CatalogFile> files);

  void take(const Record& record);  // Throws Malformed, also if a catalog has been moved to another file.
  void restore();                   // Changes the dictionary.

 private:
  using Key = std::pair<Catalog, std::uint64_t>;
  struct Found {
    Lsn at;
    std::optional<std::string> row;
  };
  using Firsts = std::map<Key, Found>;

  void take_heap_record(const Record& record);
  void note_replaced(Catalog catalog, const HeapEvent& event, const Record& record);
  void note_end(Xid xid, bool committed);

  const SourceIdentity& source_;
  Dictionary& dictionary_;
  CatalogTracker tracker_;
  std::map<Catalog, CatalogLayout> layouts_;
  std::unordered_map<Xid, Firsts> open_;
  Firsts committed_;
};

}  // namespace redogate::extract
