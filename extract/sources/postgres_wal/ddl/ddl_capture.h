// Derives DDL from a transaction's changes to the catalogs, while the transaction is replayed.
//
// The WAL has no statements, only changed catalog rows. These are collected until the transaction next changes a user's
// row, or ends. Then flush():
// 1. finds the objects that the collected rows belong to;
// 2. turns the dictionary back and reads each object as it was, then turns it forward and reads it as it is;
// 3. writes the statements that lead from the one state to the other, in the order that script.h describes.
//
// Why that is enough: a target needs the source's definitions only where a row is applied, and at the commit. What
// existed only between two such points held no rows, so the net effect can stand for the statements. Objects are
// matched by OID and columns by number, so a rename is never taken for a drop and a create. What the catalogs' rows
// cannot give, such as a function's body, is asked of the server, and is never guessed: see owed.h.
//
// The USING expression of ALTER COLUMN TYPE is stored nowhere. So a table that the source rewrites is emptied on the
// target before the DDL, and gets the rewritten rows from the WAL after it: see rewrites.h.
//
// Crashes: only what is owed outlives a transaction. Its DDL is in the trail with its rows, or neither is.
#pragma once

#include "extract/sources/postgres_wal/ddl/owed.h"
#include "extract/sources/postgres_wal/ddl/rewrites.h"
#include "extract/sources/postgres_wal/ddl/script.h"

namespace redogate::extract {

// All throw Malformed.
class DdlCapture {
 public:
  struct Output {
    std::function<void(const Ddl&)> write;
    // Each table comes with a count: for so many of its nearest ancestors, all partitions are being emptied.
    std::function<void(const std::vector<std::pair<Relation, std::uint8_t>>&)> empty_tables;
  };

  DdlCapture(Dictionary& dictionary, const Relations& relations, const DdlFilter& filter, Output output,
             AskCatalogs ask = nullptr)
      : dictionary_{dictionary},
        relations_{relations},
        filter_{filter},
        owed_{dictionary, std::move(ask)},
        reader_{dictionary, relations,
                [this](Catalog catalog, Oid id) { return is_turned_back_ || owed_.can_be_had({catalog, id}); }},
        output_{std::move(output)} {}

  // Of a transaction that the trail has already, nothing is written: it only tells what may be owed.
  void begin(std::uint64_t xid, bool is_in_trail, std::vector<Rewrite> rewrites);
  bool is_due() const { return owed_.is_due(); }  // A flush may write something although nothing has changed.
  void note(Catalog catalog, Bytes row, bool removed, std::uint64_t offset);  // Before the dictionary has it.
  bool has_changes() const { return !changes_.empty() || has_notes_; }
  void flush(std::uint64_t offset, Oid about_to_be_rewritten = 0);
  void create_everything();                                  // As if no object had been there before.
  bool is_reloading(Oid table, std::uint64_t offset) const;  // It was emptied for the rows that come now.

 private:
  using Objects = std::map<ObjectKey, std::optional<Object>>;

  Objects read(const std::set<ObjectKey>& keys) const;
  std::set<Oid> choose_tables_to_empty(std::uint64_t offset, Oid about_to_be_rewritten);
  void empty_tables(std::uint64_t offset, const std::set<Oid>& chosen) const;
  bool is_wholly_rewritten(Oid table, std::uint64_t offset) const;
  Oid root_of(Oid table) const;
  std::set<Oid> roots_of(const std::set<Oid>& tables) const;
  void withhold_constraints(std::uint64_t offset, Objects& before, Objects& after);
  void write_script(Objects& before, Objects& after, const std::set<Oid>& rewritten);
  std::deque<Difference> compare(Objects& before, Objects& after) const;

  Dictionary& dictionary_;
  const Relations& relations_;
  const DdlFilter& filter_;
  OwedDefinitions owed_;
  bool is_turned_back_ = false;
  bool has_notes_ = false;  // Of rows that the dictionary does not keep.
  ObjectReader reader_;
  Output output_;
  CatalogChanges changes_;
  std::vector<Ddl> role_renames_;
  std::vector<Rewrite> rewrites_;
  std::set<std::pair<Oid, Oid>> withheld_;  // The table and OID of each constraint that is held back for now.
};

}  // namespace redogate::extract
