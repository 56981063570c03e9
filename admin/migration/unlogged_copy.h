// The log has no rows of unlogged tables, so a cutover copies them afresh. The replicat may run meanwhile.
#pragma once

#include "admin/migration/pairing.h"

namespace redogate::admin {

struct UnloggedCopy {
  std::size_t tables = 0;
  std::uint64_t rows = 0;
};

// Replaces the rows of each mapped unlogged table, from one new snapshot. The target must have the tables. After a
// failure some may be empty, until it is called again.
UnloggedCopy copy_unlogged_tables(const Pairing& pair);

}  // namespace redogate::admin
