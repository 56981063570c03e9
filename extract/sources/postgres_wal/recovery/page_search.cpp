#include "extract/sources/postgres_wal/recovery/page_search.h"

#include <fmt/core.h>

#include "common/base/hold_up.h"
#include "common/daemon/log.h"
#include "extract/sources/postgres_wal/wal/record_reader.h"

namespace redogate::extract {

namespace {

constexpr std::uint64_t kBytesOfOtherPages = 64 * kMiB;  // The next records may need them.

}  // namespace

void PageSearch::run(Capture& capture, TupleId wanted, LogPoint at) {
  const Lsn record = at.lsn;
  log_info(Code::kCatalogPages,
           fmt::format("searching the log before LSN {} for a catalog page that was changed with no image",
                       to_string(record)));
  BackwardSteps back{log_, identity_, record};
  for (std::uint64_t steps = 1; !back.is_at_oldest() && !capture.pages().has(wanted); steps *= 2) {
    const std::optional<Lsn> from = back.take(steps);
    if (from && *from < record) {
      capture.add_pages(read_pages(capture, wanted.page, *from, record));
      searched_from_ = *from;
    }
  }
  if (!capture.pages().has(wanted)) failed_on_timeline_ = at.timeline;
}

PageCache PageSearch::read_pages(Capture& capture, PageId wanted, Lsn from, Lsn to) {
  const Progress progress = capture.progress();
  const DatabaseId database = identity_.database;
  CatalogTracker tracker{capture.dictionary(),          identity_.wal_version(), database, progress.catalog_files, {},
                         progress.follows_large_objects};
  RecordReader reader{log_, identity_};
  reader.seek(from, {});
  HoldUp hold_up;
  for (Lsn segment; const Record* record = reader.next(to);) {
    if (segment != identity_.segment_start(record->lsn)) {
      segment = identity_.segment_start(record->lsn);
      if (stop_.raised()) throw StopRequested{};
      hold_up.say(HoldUp::Kind::kAtWork, "searching for a catalog page, at LSN " + to_string(segment));
      tracker.trim_pages({to, progress.redo_points.front().lsn, kBytesOfOtherPages, wanted});
    }
    try {
      tracker.take_images(*record);
      const bool is_heap = record->manager == ResourceManager::kHeap || record->manager == ResourceManager::kHeap2;
      if (!is_heap || record->blocks().empty() || !database.sees(record->blocks().front().file)) continue;
      const auto catalog = tracker.catalog_in(database.id_of(record->blocks().front().file), record->lsn);
      if (!catalog || (holds_large_objects(*catalog) && !progress.follows_large_objects)) continue;
      const auto event = parse_heap_event(*record);
      if (!event) continue;
      tracker.expect_change(*event, progress.redo_point_at_or_before(record->lsn).lsn, record->lsn);
      tracker.apply_to_page(*catalog, *event, record->lsn);
    } catch (const Malformed& malformed) {
      throw reader.damage(record->lsn, malformed.what());
    }
  }
  return std::move(tracker.pages());
}

Error PageSearch::failure(Lsn record) const {
  return {Code::kCatalogPages,
          fmt::format("the record at LSN {} changes a catalog page with no image, as a standby may just after its "
                      "promotion, and the log from LSN {} on has none either",
                      to_string(record), to_string(searched_from_ == Lsn{} ? record : searched_from_)),
          "Name an archive that has the log before that with TRANLOGOPTIONS ALTARCHIVELOGDEST, and start the extract. "
          "If it is gone for good, run ALTER EXTRACT with BEGIN NOW and load the target afresh."};
}

}  // namespace redogate::extract
