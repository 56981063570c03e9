#include "extract/sources/postgres_wal/dictionary/catalog_tracker.h"

#include <algorithm>
#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"

namespace redogate::extract {

namespace {

// FormData_pg_authid up to the end of rolname. The rest has the role's password, which must not get into a BR file.
constexpr std::size_t kNameBytes = 64;  // NAMEDATALEN
constexpr std::size_t kBytesOfRoleName = sizeof(Oid) + kNameBytes;

}  // namespace

CatalogTracker::CatalogTracker(const Dictionary& dictionary, const WalVersion& version, DatabaseId database,
                               std::vector<CatalogFile> files, PageCache pages, bool with_large_objects)
    : dictionary_{dictionary},
      version_{version},
      database_{database},
      files_{std::move(files)},
      pages_{std::move(pages)},
      with_large_objects_{with_large_objects} {
  for (const Catalog catalog : kCatalogs) layouts_.emplace_back(catalog, dictionary);
  for (const Catalog catalog : kCatalogs) {
    if (!is_only_for_ddl(catalog) || std::ranges::count(files_, catalog, &CatalogFile::catalog) != 0) continue;
    if (const auto table = dictionary.find_class(describe(catalog).oid)) files_.push_back({table->file(), catalog});
  }
  for (const CatalogFile& known : files_) {
    may_be_known_.set(filenode_of(known.file) % may_be_known_.size());
    if (holds_large_objects(known.catalog) && !with_large_objects_) pages_.forget_file(known.file);  // They go stale.
  }
}

bool CatalogTracker::table_locked(Xid by, Oid table) {
  const auto catalog = catalog_with_oid(table);
  if (!catalog || (holds_large_objects(*catalog) && !with_large_objects_)) return false;
  if (std::ranges::count(may_move_catalogs_, by) == 0) may_move_catalogs_.push_back(by);
  return true;
}

// SET TABLESPACE logs each page that it copies as an XLOG_FPI record. The server counts that as the page's image since
// the redo point, and logs no other with the next change. So these images have to be kept.
void CatalogTracker::take_tentative_image(const BlockReference& block, const Record& record) {
  if (!block.main_fork || block.image.empty() || !database_.holds(block.file)) return;
  const FileId file = database_.id_of(block.file);
  const auto is_it = [&](const CatalogFile& known) { return known.is_tentative && known.file == file; };
  if (!may_be_known(file) || std::ranges::none_of(files_, is_it)) {
    if (block.number != 0 || std::ranges::count(may_move_catalogs_, record.xid) == 0) return;
    files_.push_back({.file = file, .catalog = Catalog::kClass, .added = record.lsn, .is_tentative = true});
    may_be_known_.set(filenode_of(file) % may_be_known_.size());
  }
  std::array<char, kPageBytes> image;
  restore_image(block, version_, image);
  try {
    pages_.load_image(page_of(block), image, record.lsn);
  } catch (const Malformed&) {
    std::erase_if(files_, is_it);  // Not a page of tuples: the file is an index.
    pages_.forget_file(file);
  }
}

void CatalogTracker::settle_tentative_file(const ClassRow& table) {
  std::erase_if(files_, [&](const CatalogFile& known) { return known.is_tentative && known.file == table.file(); });
}

void CatalogTracker::take_image(const BlockReference& block, const Record& record) {
  const Lsn at = record.lsn;
  const auto catalog =
      block.main_fork && database_.sees(block.file) ? catalog_in(database_.id_of(block.file), at) : std::nullopt;
  if (!catalog && record.manager == ResourceManager::kXlog) take_tentative_image(block, record);
  if (!catalog || (holds_large_objects(*catalog) && !with_large_objects_)) return;
  if (holds_large_objects(*catalog)) ++large_object_pages_;
  if (block.image.empty()) return pages_.start_empty(page_of(block), at);
  std::array<char, kPageBytes> image;
  restore_image(block, version_, image);
  pages_.load_image(page_of(block), image, at);
  if (catalog == Catalog::kRole) pages_.blank_values_beyond(page_of(block), kBytesOfRoleName);
}

void CatalogTracker::follow(Catalog catalog, const HeapEvent& event, Lsn at, Xid writer, const RowHandler& handle) {
  if (catalog != Catalog::kRole && !is_only_for_ddl(catalog)) return follow_pages(catalog, event, at, writer, handle);
  try {
    follow_pages(catalog, event, at, writer, handle);
  } catch (const Malformed&) {
    follow_unseen_page(catalog, event, at, writer, handle);
  }
  if (catalog == Catalog::kRole) pages_.blank_values_beyond(page_of(*event.block), kBytesOfRoleName);
}

// All databases share pg_authid, and a VACUUM FULL in another one leaves pages that were never seen here. A BR file of
// release 0.1.0 lacks the pages that only DDL needs. Neither is a reason to stop, since no row depends on them. An
// insert has its whole tuple, so it is still taken. Any other change to the schema is owed, with no object.
void CatalogTracker::follow_unseen_page(Catalog catalog, const HeapEvent& event, Lsn at, Xid writer,
                                        const RowHandler& handle) {
  if (event.operation == HeapOperation::kInsert || event.operation == HeapOperation::kMultiInsert) {
    if (event.block->data.empty()) return;
    pages_.start_empty(page_of(*event.block), at);
    return follow_pages(catalog, event, at, writer, handle);
  }
  if (event.operation == HeapOperation::kUpdate) {
    pages_.expect_change(page_of(*event.block), {}, at);
    store_tuples(event, at);
  }
  if (catalog != Catalog::kRole) handle({Catalog::kOwed, false, OwedRow{.catalog = catalog}.image()});
}

std::string CatalogTracker::replaced_row(Catalog catalog, const HeapEvent& event) {
  if (event.operation != HeapOperation::kUpdate || only_points_at_objects(catalog) || catalog == Catalog::kRole)
    return "";
  const Bytes row =
      layouts_[static_cast<std::size_t>(catalog)].row_of(pages_.tuple(page_of(*event.old_block), event.old_slot));
  const auto kept = dictionary_.find_row(catalog, row_key(catalog, row));
  return kept && has_all_fields(catalog, *kept) ? "" : std::string{row};
}

void CatalogTracker::follow_pages(Catalog catalog, const HeapEvent& event, Lsn at, Xid writer,
                                  const RowHandler& handle) {
  const PageId page = page_of(*event.block);
  CatalogLayout& layout = layouts_[static_cast<std::size_t>(catalog)];
  const std::string replaced = replaced_row(catalog, event);
  const auto report = [&](std::uint16_t slot, bool removed) {
    const Bytes row = layout.row_of(pages_.tuple(page, slot), writer);
    // A catalog's next file is filled and written to before its rewrite commits, so it is followed from the start.
    if (catalog == Catalog::kClass && !removed) {
      const ClassRow table{row};
      settle_tentative_file(table);
      track(table.file(), table.rewrite_of, at);
      if (table.filenode != 0) track(table.file(), table.oid, at);
    }
    if (is_worth_keeping(catalog, row)) handle({catalog, removed, row, replaced});
  };
  if (event.operation == HeapOperation::kInPlace) pages_.tuple(page, event.slot);  // Throws if it is not there.
  store_tuples(event, at);
  switch (event.operation) {
    case HeapOperation::kInsert:
    case HeapOperation::kUpdate: return report(event.slot, false);
    case HeapOperation::kDelete: return report(event.slot, true);
    case HeapOperation::kMultiInsert:
      for (std::size_t row = 0; row < event.row_count; ++row) report(event.slot_of_row(row), false);
      return;
    case HeapOperation::kInPlace:
    case HeapOperation::kConfirm: return;
  }
}

// A tuple that rests on one which is not known is not known either.
void CatalogTracker::store_tuples(const HeapEvent& event, Lsn at) {
  if (!event.block->image.empty()) return;  // The image is from after the change.
  const PageId page = page_of(*event.block);
  switch (event.operation) {
    case HeapOperation::kInsert: return pages_.store(page, event.slot, event.block->data, at);
    case HeapOperation::kUpdate: {
      const bool is_known =
          (!event.borrows_prefix && !event.borrows_suffix) || pages_.has({page_of(*event.old_block), event.old_slot});
      return pages_.store(page, event.slot, is_known ? updated_tuple(event) : "", at);
    }
    case HeapOperation::kMultiInsert: {
      ByteReader data{event.block->data};
      for (std::size_t row = 0; row < event.row_count; ++row)
        pages_.store(page, event.slot_of_row(row), take_batch_tuple(data), at);
      return;
    }
    case HeapOperation::kInPlace: {  // Only statistics change, but a later update may borrow their bytes.
      if (!pages_.has({page, event.slot})) return;
      const Bytes old = pages_.tuple(page, event.slot);
      return pages_.store(page, event.slot,
                          std::string{old.substr(0, tuple_header_bytes(old))}.append(event.block->data), at);
    }
    case HeapOperation::kDelete:
    case HeapOperation::kConfirm: return;
  }
}

std::optional<TupleId> CatalogTracker::missing_tuple(const HeapEvent& event) const {
  if (!event.has_old_tuple()) return std::nullopt;
  const BlockReference& block = event.block_of_old_tuple();
  const TupleId needed{page_of(block), event.slot_of_old_tuple()};
  return block.image.empty() && !pages_.has(needed) ? std::optional{needed} : std::nullopt;
}

void CatalogTracker::expect_change(const HeapEvent& event, Lsn redo, Lsn at) {
  if (event.block->image.empty()) pages_.expect_change(page_of(*event.block), redo, at);
}

void CatalogTracker::apply_to_page(Catalog catalog, const HeapEvent& event, Lsn at) {
  store_tuples(event, at);
  if (catalog == Catalog::kRole) pages_.blank_values_beyond(page_of(*event.block), kBytesOfRoleName);
}

std::vector<Blob> CatalogTracker::take_out_large_objects() {
  std::vector<Blob> saved;
  for (const CatalogFile& known : files_) {
    if (holds_large_objects(known.catalog)) pages_.take_out(known.file, saved);
  }
  large_object_pages_ = 0;
  return saved;
}

// Large objects come last, or one of them would push all else out.
void CatalogTracker::trim_pages(const PageCache::Limits& limits) {
  pages_.trim(limits, [&](FileId file) {
    const auto catalog = catalog_in(file, limits.oldest);
    if (!catalog) return PageCache::Worth::kNone;
    return holds_large_objects(*catalog) ? PageCache::Worth::kLittle : PageCache::Worth::kMuch;
  });
}

// With XLH_UPDATE_PREFIX_FROM_OLD or XLH_UPDATE_SUFFIX_FROM_OLD the block's data begins with how many bytes at either
// end of the values are as in the old tuple, and leaves those out.
std::string CatalogTracker::updated_tuple(const HeapEvent& event) const {
  ByteReader data{event.block->data};
  const std::size_t prefix = event.borrows_prefix ? data.read<std::uint16_t>("an update's prefix") : 0;
  const std::size_t suffix = event.borrows_suffix ? data.read<std::uint16_t>("an update's suffix") : 0;
  if (prefix + suffix == 0) return std::string{data.rest()};
  const Bytes old = pages_.tuple(page_of(*event.old_block), event.old_slot);
  const Bytes old_values = old.substr(tuple_header_bytes(old));
  if (std::max(prefix, suffix) > old_values.size()) throw Malformed{"an update borrows more than the old tuple has"};
  std::string tuple{data.take(tuple_header_bytes(data.rest()), "a tuple's header")};
  return tuple.append(old_values.substr(0, prefix))
      .append(data.rest())
      .append(old_values.substr(old_values.size() - suffix));
}

void CatalogTracker::track(FileId file, Oid table, Lsn at) {
  const auto catalog = catalog_with_oid(table);
  if (!catalog || std::ranges::count(files_, file, &CatalogFile::file) != 0) return;
  files_.push_back({file, *catalog, at});
  may_be_known_.set(filenode_of(file) % may_be_known_.size());
}

void CatalogTracker::shared_files_mapped(Oid tablespace, Bytes pairs, Lsn at) {
  for (ByteReader reader{pairs}; !reader.done();) {
    const auto table = reader.read<Oid>("a mapped catalog");
    track(file_id(tablespace, reader.read<Oid>("a mapped catalog's file")), table, at);
  }
}

void CatalogTracker::file_dropped(const FileLocator& file, Lsn at) {
  for (CatalogFile& known : files_) {
    if (database_.sees(file) && known.file == database_.id_of(file)) known.dropped = at;
  }
}

void CatalogTracker::forget_files_dropped_before(Lsn restart) {
  std::erase_if(files_, [&](const CatalogFile& known) { return known.dropped < restart; });
}

}  // namespace redogate::extract
