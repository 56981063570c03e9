// The catalog rows that a transaction has changed since DDL was last made from them.
#pragma once

#include "extract/sources/postgres_wal/ddl/model.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

class CatalogChanges {
 public:
  void note(const Dictionary& dictionary, Catalog catalog, Bytes row);  // Before the row is put or removed.
  bool empty() const { return rows_.empty(); }

  // Turns the dictionary back to before the changes; and at the next call, forward again.
  void exchange(Dictionary& dictionary);
  // The objects that the rows belong to, as far as the dictionary has them in its present state.
  void collect_touched(const Dictionary& dictionary, std::set<ObjectKey>& touched) const;

  // When a row was changed, counted from 1; 0 if it was not.
  std::size_t first_change(Catalog catalog, std::uint64_t key) const { return find(catalog, key).first; }
  std::size_t last_change(Catalog catalog, std::uint64_t key) const { return find(catalog, key).last; }
  bool touches(Catalog catalog, Oid first) const;

 private:
  struct Row {
    std::optional<std::string> other_state{};  // The version that the dictionary does not hold at the moment.
    std::size_t first = 0;
    std::size_t last = 0;
  };

  const Row& find(Catalog catalog, std::uint64_t key) const;

  std::map<std::pair<Catalog, std::uint64_t>, Row> rows_;
  std::size_t count_ = 0;
};

}  // namespace redogate::extract
