// Finds where a transaction rewrites a table, as ALTER COLUMN TYPE does, before the transaction is replayed.
//
// The server rewrites a table by filling a transient one (pg_class.relrewrite names the original) and then swapping
// their files. DdlCapture empties the target's table and sends those rows again. It has to look ahead, for two reasons:
// - The catalogs of a whole partition tree change before the first row is rewritten. The target's tables must be empty
//   when that DDL runs, which is before their rows show up in the log.
// - CLUSTER and VACUUM FULL make the same transient table, but log no rows for it, and must empty nothing.
#pragma once

#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

// Places are offsets in the transaction's queue of changes.
struct Rewrite {
  Oid table;
  std::uint64_t unchanged_from;             // From here to the rewrite, the table has no row change.
  std::optional<std::uint64_t> last_row{};  // None if the rewrite logged no rows.
  bool emptied = false;                     // The target has been told to empty the table.
  bool is_copy = false;                     // Its rows stand in for changes that the trail lacks.

  // Whether the table's next row changes, seen from `offset`, are those of this rewrite.
  bool awaits_rows_at(std::uint64_t offset) const { return unchanged_from <= offset && offset <= last_row; }
};

// Is shown a transaction's changes in order.
class RewriteFinder {
 public:
  explicit RewriteFinder(const Dictionary& before_transaction) : dictionary_{before_transaction} {}

  void note_class(const ClassRow& row);  // One that the transaction inserted or updated.
  void note_truncate(Oid table, std::uint64_t offset) { unchanged_from_[table] = offset + 1; }
  void note_row(FileId file, std::uint64_t offset);

  const std::vector<Rewrite>& rewrites() const { return rewrites_; }

 private:
  const Dictionary& dictionary_;
  std::unordered_map<FileId, Oid> table_in_file_;
  std::unordered_map<Oid, std::size_t> rewrite_of_transient_table_;  // An index into `rewrites_`.
  std::unordered_map<Oid, std::uint64_t> unchanged_from_;
  std::vector<Rewrite> rewrites_;
};

}  // namespace redogate::extract
