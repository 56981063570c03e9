// Where in a transaction's queue ALTER TABLE computes a table's rows anew.
//
// The catalogs of a whole tree of tables change before its first row is rewritten, so a target has to be emptied of
// rows that come only later. And only what follows tells such a rewrite from CLUSTER, which logs no rows.
#pragma once

#include "extract/sources/postgres_wal/dictionary/dictionary.h"
#include "extract/transactions/change_queue.h"

namespace redogate::extract {

// Places are offsets in the queue.
struct Rewrite {
  Oid table;
  std::uint64_t quiet_from;  // The table has no other row change from here on.
  std::optional<std::uint64_t> last_row{};
  bool emptied = false;

  bool awaits_rows_at(std::uint64_t offset) const { return quiet_from <= offset && offset <= last_row; }
};

// The dictionary is that from before the transaction. Throws Malformed.
std::vector<Rewrite> find_rewrites(FileSystem& files, const ChangeQueue& queue, const Dictionary& dictionary);

}  // namespace redogate::extract
