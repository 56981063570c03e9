#include "extract/sources/postgres_wal/capture/old_rows.h"

#include <fmt/core.h>

#include "common/daemon/log.h"

namespace redogate::extract {
namespace {

constexpr int kMostNarrowSearches = 3;

}  // namespace

OldRows::OldRows(const SourceIdentity& source, const Dictionary& dictionary, Relations& relations, PageStore store,
                 bool can_search)
    : relations_{relations},
      demand_{dictionary, relations},
      pages_{source, std::move(store), [this](FileId file) { return is_wanted(file); }},
      can_search_{can_search} {}

// If table after table loses its key, each would have the log read again. So from some point on all are followed.
bool OldRows::is_wanted(FileId file) {
  const Relation* relation = relations_.in_file(file);
  return demand_.is_in(file, relation) ||
         (searches_ > kMostNarrowSearches && relation != nullptr && relation->role != Relation::Role::kUnwanted);
}

std::optional<Entry> OldRows::entry_for(FileId file, const HeapEvent& event, Lsn at, bool matters) {
  const Bytes tuple = pages_.old_tuple(event);
  if (!tuple.empty() || !can_search_ || !matters || searched_in_vain_.contains(file))
    return row_entry_with_page(file, event, tuple, joined_);
  missing_ = pages_.page_of_old_tuple(event);
  missing_at_ = at;
  return std::nullopt;
}

void OldRows::search(WalBytes& log, Lsn redo, const Signal& stop) {
  const Relation* relation = relations_.in_file(missing_.file);
  log_info(Code::kTablePages,
           fmt::format("reading the log before LSN {} again, for the pages of {}", to_string(missing_at_),
                       relation != nullptr ? to_string(relation->name) : "a new table"));
  ++searches_;
  if (!pages_.search(log, missing_, redo, missing_at_, stop)) searched_in_vain_.insert(missing_.file);
}

void OldRows::restore(FileSystem& files, const OpenTransaction& transaction) {
  if (!transaction.changes_catalogs) return;
  for_each_entry(files, transaction.queue, [&](const Entry& entry, std::uint64_t offset) {
    const bool removed = entry.kind == EntryKind::kCatalogRemove;
    if (removed || entry.kind == EntryKind::kCatalogPut)
      demand_.note(transaction.xid, offset, {static_cast<Catalog>(entry.file), removed, entry.data});
  });
}

void OldRows::note_checkpoint(Lsn redo) {
  searches_ = 0;
  searched_in_vain_.clear();
  pages_.note_checkpoint(redo);
}

}  // namespace redogate::extract
