#include "extract/sources/postgres_wal/upgrade/earlier_catalogs.h"

#include <fmt/core.h>

namespace redogate::extract {
namespace {

constexpr int kCreateFile = 0x10;  // XLOG_SMGR_CREATE

bool has_rows_in_dictionary(Catalog catalog) { return catalog < Catalog::kComment && !holds_large_objects(catalog); }

}  // namespace

EarlierCatalogs::EarlierCatalogs(const SourceIdentity& source, Dictionary& dictionary, std::vector<CatalogFile> files)
    : source_{source},
      dictionary_{dictionary},
      tracker_{dictionary, source.wal_version(), source.database, std::move(files), {}, false} {}

void EarlierCatalogs::take(const Record& record) {
  tracker_.take_images(record);
  if (record.manager == ResourceManager::kHeap || record.manager == ResourceManager::kHeap2) {
    take_heap_record(record);
  } else if (record.manager == ResourceManager::kStorage && record.operation() == kCreateFile) {
    ByteReader data{record.main_data};
    const FileLocator file = FileLocator::load_from(data.take(FileLocator::kBytes, "a new file").data());
    const auto catalog = tracker_.catalog_in(source_.database.id_of(file), record.lsn);
    if (catalog && source_.database.sees(file))
      throw Malformed{fmt::format("VACUUM FULL or the like has rewritten the catalog {}", describe(*catalog).name)};
  } else if (record.manager == ResourceManager::kTransaction) {
    const ControlEvent event = parse_control_event(record, source_.wal_version());
    const auto* end = std::get_if<TransactionEnd>(&event);
    if (end == nullptr) return;
    note_end(end->xid, end->committed);
    for (std::size_t index = 0; index < end->subtransaction_count(); ++index)
      note_end(end->subtransaction(index), end->committed);
  }
}

void EarlierCatalogs::take_heap_record(const Record& record) {
  if (record.blocks().empty() || !source_.database.sees(record.blocks().front().file)) return;
  const auto event = parse_heap_event(record);
  const auto catalog =
      event ? tracker_.catalog_in(source_.database.id_of(event->block->file), record.lsn) : std::nullopt;
  if (!catalog || !has_rows_in_dictionary(*catalog)) return;
  if (event->operation == HeapOperation::kUpdate) note_replaced(*catalog, *event, record);
  tracker_.follow(*catalog, *event, record.lsn, record.xid, [&](const CatalogChange& change) {
    if (change.catalog != *catalog) throw Malformed{"a page of a catalog has no image in the log"};
    open_[record.xid].try_emplace(
        {*catalog, row_key(*catalog, change.row)},
        Found{record.lsn, change.removed ? std::optional<std::string>{change.row} : std::nullopt});
  });
}

void EarlierCatalogs::note_replaced(Catalog catalog, const HeapEvent& event, const Record& record) {
  const PageId page{source_.database.id_of(event.old_block->file), event.old_block->number};
  CatalogLayout& layout = layouts_.try_emplace(catalog, catalog, dictionary_).first->second;
  const Bytes row = layout.row_of(tracker_.pages().tuple(page, event.old_slot));
  if (is_worth_keeping(catalog, row))
    open_[record.xid].try_emplace({catalog, row_key(catalog, row)}, Found{record.lsn, std::string{row}});
}

void EarlierCatalogs::note_end(Xid xid, bool committed) {
  auto ended = open_.extract(xid);
  if (ended.empty() || !committed) return;
  for (auto& [key, found] : ended.mapped()) {
    const auto first = committed_.find(key);
    if (first == committed_.end() || found.at < first->second.at) committed_[key] = std::move(found);
  }
}

void EarlierCatalogs::restore() {
  for (auto& [key, found] : committed_) dictionary_.exchange(key.first, key.second, found.row);
  committed_.clear();
}

}  // namespace redogate::extract
