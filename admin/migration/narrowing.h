// Where both sides print a table's rows alike, they hash them by ranges of the key's hash. Only the rows of the ranges
// that differ need to be shipped.
#pragma once

#include "admin/migration/table_pair.h"
#include "extract/sources/source_snapshot.h"

namespace redogate::admin {

struct Suspects {
  std::uint64_t rows = 0;  // Of the source, all told.
  bool are_none = false;
  std::string on_target = "true";        // Conditions in SQL,
  std::vector<std::string> on_source{};  // and one for each member; or none.
};

Suspects narrow_down(const TablePair& pair, extract::TableReader& reader, replicat::SqlSession& target);

}  // namespace redogate::admin
