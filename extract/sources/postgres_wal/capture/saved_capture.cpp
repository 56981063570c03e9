#include "extract/sources/postgres_wal/capture/saved_capture.h"

#include "extract/sources/postgres_wal/capture/entry.h"

namespace redogate::extract {
namespace {

Lsn take_progress(ByteReader& reader) { return read_progress(reader).read.end; }

void check_entries(Bytes entries) {
  for (ByteReader reader{entries}; !reader.done();) {
    const Entry entry = read_entry(reader);
    const bool is_of_catalog = entry.kind == EntryKind::kCatalogPut || entry.kind == EntryKind::kCatalogRemove;
    if (is_of_catalog && static_cast<std::uint64_t>(entry.file) >= kCatalogs.size())
      throw Malformed{"an entry's catalog is unknown"};
  }
}

}  // namespace

Blob to_blob(const Dictionary& dictionary) {
  ByteBuffer out;
  dictionary.save(out);
  return to_blob(out.view());
}

Blob to_blob(const Progress& progress) {
  ByteBuffer out;
  put(out, progress);
  return to_blob(out.view());
}

BrFormat wal_br_format() { return {take_progress, check_entries}; }

ReadPosition read_position_of(const BrSummary& summary) {
  ByteReader reader{*summary.progress};
  return read_progress(reader).read;
}

std::optional<CaptureStart> load_capture(BoundedRecovery& saved) {
  std::optional<CaptureStart> start;
  saved.load([&](const BrSourceState& source, std::vector<RestoredTransaction> transactions) {
    ByteReader stored_progress{*source.progress};
    ByteReader dictionary{*source.dictionary};
    Progress progress = read_progress(stored_progress);
    const Lsn position = progress.read.end;
    start = {std::move(progress), Dictionary::load(dictionary), position};
    for (const Blob& page : source.pages) start->pages.restore(page);
    start->spilled_pages = source.spilled_pages;
    start->table_pages = source.table_pages;
    start->transactions = std::move(transactions);
  });
  return start;
}

}  // namespace redogate::extract
