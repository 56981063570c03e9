#include "extract/dictionary/catalog_tracker.h"

#include <algorithm>

namespace redogate::extract {

CatalogTracker::CatalogTracker(const Dictionary& dictionary, const WalVersion& version, DatabaseId database,
                               std::vector<CatalogFile> files, PageCache pages)
    : version_{version}, database_{database}, files_{std::move(files)}, pages_{std::move(pages)} {
  for (const Catalog catalog : kCatalogs) layouts_.emplace_back(catalog, dictionary);
}

void CatalogTracker::take_image(const BlockReference& block, Lsn at) {
  if (!block.main_fork || !database_.holds(block.file) || !catalog_in(database_.id_of(block.file), at)) return;
  if (block.image.empty()) return pages_.start_empty(page_of(block), at);
  std::array<char, kPageBytes> image;
  restore_image(block, version_, image);
  pages_.load_image(page_of(block), image, at);
}

void CatalogTracker::follow(Catalog catalog, const HeapEvent& event, Lsn at, const RowHandler& handle) {
  const PageId page = page_of(*event.block);
  const bool already_in_image = !event.block->image.empty();
  const auto report = [&](std::uint16_t slot, bool removed) {
    const Bytes row = layouts_[static_cast<std::size_t>(catalog)].row_of(pages_.tuple(page, slot));
    if (catalog == Catalog::kClass && !removed) track_next_file(ClassRow{row}, at);
    handle(catalog, removed, row);
  };
  switch (event.operation) {
    case HeapOperation::kInsert:
      if (!already_in_image) pages_.store(page, event.slot, event.block->data, at);
      return report(event.slot, false);
    case HeapOperation::kUpdate:
      if (!already_in_image) pages_.store(page, event.slot, updated_tuple(event), at);
      return report(event.slot, false);
    case HeapOperation::kDelete: return report(event.slot, true);
    case HeapOperation::kMultiInsert: {
      ByteReader data{event.block->data};
      for (std::size_t row = 0; row < event.row_count; ++row) {
        if (!already_in_image) pages_.store(page, event.slot_of_row(row), take_batch_tuple(data), at);
        report(event.slot_of_row(row), false);
      }
      return;
    }
    case HeapOperation::kInPlace: {  // Only statistics change, but a later update may borrow their bytes.
      if (already_in_image) return;
      const Bytes old = pages_.tuple(page, event.slot);
      return pages_.store(page, event.slot,
                          std::string{old.substr(0, tuple_header_bytes(old))}.append(event.block->data), at);
    }
    case HeapOperation::kConfirm: return;
  }
}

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

// A catalog's next file is filled and written to before its rewrite commits, so it is followed from the start.
void CatalogTracker::track_next_file(const ClassRow& table, Lsn at) {
  const auto catalog = catalog_with_oid(table.rewrite_of);
  if (catalog && std::ranges::count(files_, table.file(), &CatalogFile::file) == 0) {
    files_.push_back({table.file(), *catalog, at});
  }
}

void CatalogTracker::file_dropped(const FileLocator& file, Lsn at) {
  for (CatalogFile& known : files_) {
    if (database_.holds(file) && known.file == database_.id_of(file)) known.dropped = at;
  }
}

void CatalogTracker::forget_files_dropped_before(Lsn restart) {
  std::erase_if(files_, [&](const CatalogFile& known) { return known.dropped < restart; });
}

}  // namespace redogate::extract
