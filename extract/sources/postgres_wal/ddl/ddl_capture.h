// Makes DDL from a transaction's catalog changes while it is replayed, each run of them before the next row change.
#pragma once

#include "extract/sources/postgres_wal/ddl/rewrites.h"
#include "extract/sources/postgres_wal/ddl/script.h"

namespace redogate::extract {

// All throw Malformed.
class DdlCapture {
 public:
  struct Output {
    std::function<void(const Ddl&)> write;
    // Each with the number of its ancestors that are emptied as a whole.
    std::function<void(const std::vector<std::pair<Relation, std::uint8_t>>&)> empty_tables;
  };

  DdlCapture(Dictionary& dictionary, const Relations& relations, const DdlFilter& filter, Output output)
      : dictionary_{dictionary},
        relations_{relations},
        filter_{filter},
        reader_{dictionary, relations},
        output_{std::move(output)} {}

  void begin(std::vector<Rewrite> rewrites) { rewrites_ = std::move(rewrites); }
  void note(Catalog catalog, Bytes row, bool removed, std::uint64_t offset);  // Before the dictionary has it.
  bool has_changes() const { return !changes_.empty(); }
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
  ObjectReader reader_;
  Output output_;
  CatalogChanges changes_;
  std::vector<Rewrite> rewrites_;
  std::set<std::pair<Oid, Oid>> withheld_;  // Tables, and their constraints that the target lacks for now.
};

}  // namespace redogate::extract
