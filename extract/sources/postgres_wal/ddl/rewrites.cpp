#include "extract/sources/postgres_wal/ddl/rewrites.h"

namespace redogate::extract {

void RewriteFinder::note_class(const ClassRow& row) {
  if (row.kind != relkind::kTable) return;
  table_in_file_[row.file()] = row.oid;
  if (row.rewrite_of == 0 || rewrite_of_transient_table_.contains(row.oid)) return;
  rewrite_of_transient_table_[row.oid] = rewrites_.size();
  rewrites_.push_back({.table = row.rewrite_of, .unchanged_from = unchanged_from_[row.rewrite_of]});
}

void RewriteFinder::note_row(FileId file, std::uint64_t offset) {
  const auto [known, is_new] = table_in_file_.try_emplace(file);
  if (is_new) known->second = dictionary_.class_in_file(file).value_or(0);
  Oid table = known->second;
  if (const auto found = rewrite_of_transient_table_.find(table); found != rewrite_of_transient_table_.end()) {
    Rewrite& rewrite = rewrites_[found->second];
    rewrite.last_row = offset;
    table = rewrite.table;
  }
  unchanged_from_[table] = offset + 1;
}

}  // namespace redogate::extract
