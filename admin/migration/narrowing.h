// Where both sides print a table's rows alike, they hash them by ranges of the key's hash. Only the rows of the ranges
// that differ need to be shipped.
#pragma once

#include "admin/migration/table_pair.h"
#include "extract/sources/source_snapshot.h"

namespace redogate::admin {

struct Suspects {
  std::uint64_t rows = 0;  // Of the source, all told.
  bool are_none = false;
  // Conditions in SQL:
  std::string on_target = "true";
  std::string on_copy = "true";          // On a scratch table with the target's columns.
  std::vector<std::string> on_source{};  // One for each member; or none.
};

Suspects narrow_down(const TablePair& pair, extract::TableReader& reader, replicat::SqlSession& target);

// Of an extension's table, the rows that users have added. The others are those of each side's version.
Suspects rows_of_users(const TablePair& pair, const extract::SourceSnapshot& source);

}  // namespace redogate::admin
