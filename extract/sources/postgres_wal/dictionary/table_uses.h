// What captured tables use beside their rows: sequences, and large objects.
#pragma once

#include <map>
#include <optional>

#include "common/change/object_change.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

class Relations;

// The answers are kept until the dictionary changes.
class TableUses {
 public:
  TableUses(const Dictionary& dictionary, const Relations& relations)
      : dictionary_{dictionary}, relations_{relations} {}

  bool takes_numbers_from(Oid sequence);  // The default of a captured table's column does, or that of its domain.

  // An object belongs to no table, so all are taken or none. They are taken if the whole database is, or if the only
  // columns that can refer to one are in tables that every trail has whole.
  LargeObjectShare large_objects();

 private:
  void forget_if_outdated();
  void find_used_sequences();
  bool may_refer_to_large_objects(const ClassRow& table) const;
  LargeObjectShare find_large_object_share() const;

  const Dictionary& dictionary_;
  const Relations& relations_;
  std::uint64_t version_ = 0;
  std::optional<std::set<Oid>> used_sequences_;
  std::map<std::string, std::vector<Oid>, std::less<>> named_in_;  // By an expression's tree, which is slow to parse.
  std::optional<LargeObjectShare> share_;
};

}  // namespace redogate::extract
