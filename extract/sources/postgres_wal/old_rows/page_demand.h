// Tells, in the order of the log, whether a file's old rows have to be taken from its pages.
//
// The dictionary knows that only as of the last commit. A transaction may create a table, rewrite one or drop its key,
// and then change its rows. So the catalog rows of open transactions that bear on it are laid over the dictionary. They
// cannot mislead about another transaction's rows, since each of those statements locks the table. Where it cannot yet
// be told whether a table is captured, it is taken to be.
#pragma once

#include <map>

#include "extract/sources/postgres_wal/dictionary/catalog_tracker.h"
#include "extract/sources/postgres_wal/dictionary/relations.h"
#include "extract/transactions/open_transactions.h"

namespace redogate::extract {

class PageDemand {
 public:
  PageDemand(const Dictionary& dictionary, Relations& relations) : dictionary_{dictionary}, relations_{relations} {}

  // `known` is what the Relations have for the file.
  bool is_in(FileId file, const Relation* known) {
    if (by_transaction_.empty()) return known != nullptr && known->needs_pages;
    return decide(file, known);
  }

  // `offset` is that of its entry in the transaction's queue.
  void note(Xid transaction, std::uint64_t offset, const CatalogChange& change);
  // After a transaction or subtransaction has ended.
  void forget_ended(OpenTransactions& open) {
    if (!by_transaction_.empty()) drop_notes(open);
  }
  std::uint64_t memory_bytes() const { return memory_bytes_; }

 private:
  struct Note {
    Xid transaction;
    std::uint64_t offset;
    Catalog catalog;
    bool removed;
    std::string row;
  };

  bool decide(FileId file, const Relation* known);
  std::optional<ClassRow> latest_class(Oid oid) const;
  std::optional<ClassRow> owner_of(FileId file) const;
  bool needs_pages(const ClassRow& table) const;
  void drop_notes(OpenTransactions& open);

  const Dictionary& dictionary_;
  Relations& relations_;
  std::map<Oid, std::vector<Note>> by_table_;                                 // Each in the order of the log.
  std::map<Xid, std::vector<std::pair<std::uint64_t, Oid>>> by_transaction_;  // Each note's offset and table.
  std::map<FileId, Oid> class_in_file_;  // These two may have what was rolled back, for files that nobody writes.
  std::map<Oid, Oid> owner_of_toast_table_;
  boost::unordered_flat_map<FileId, bool> decided_;
  std::uint64_t memory_bytes_ = 0;
  std::uint64_t decided_as_of_ = 0;  // The dictionary's version.
};

}  // namespace redogate::extract
