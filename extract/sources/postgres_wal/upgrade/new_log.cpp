#include "extract/sources/postgres_wal/upgrade/new_log.h"

#include <fmt/core.h>

#include "extract/sources/postgres_wal/dictionary/relations.h"
#include "extract/sources/postgres_wal/upgrade/earlier_catalogs.h"
#include "extract/sources/postgres_wal/upgrade/old_log.h"
#include "extract/sources/postgres_wal/upgrade/shutdown_record.h"
#include "extract/sources/postgres_wal/wal/page_header.h"
#include "extract/sources/postgres_wal/wal/record_reader.h"

namespace redogate::extract {
namespace {

constexpr int kSettingsChanged = 0x60;      // XLOG_PARAMETER_CHANGE
constexpr std::size_t kPreviousOffset = 8;  // XLogRecord.xl_prev

Error cannot_begin(const std::string& group, std::string_view cause) {
  return {Code::kUpgrade, cause, "To go on all the same, " + way_on_without_log(group)};
}

Error not_an_upgrade() {
  return {Code::kUpgrade,
          "the log of the cluster in SOURCEDB does not begin as pg_upgrade of the extract's would begin it",
          "Check SOURCEDB. A database that was dumped and restored needs a new extract, and the target a new copy."};
}

bool begins_log(WalBytes& log, Lsn segment) {
  std::array<char, page_header::kLongBytes + kRecordHeaderBytes> start{};
  for (std::size_t size = 0; size < start.size();) size += log.read(segment + size, std::span{start}.subspan(size));
  return page_header::continued_bytes(start.data()) == 0 &&
         load<std::uint64_t>(start.data() + page_header::kLongBytes + kPreviousOffset) == 0;
}

Lsn find_first_segment(const std::string& group, const WalState& now, LogSource& log, Lsn old_end) {
  for (Lsn segment = now.source.segment_start(now.restart.lsn); segment > old_end;
       segment.value -= now.source.segment_bytes) {
    try {
      if (begins_log(log, segment)) return segment;
    } catch (const Error& error) {
      if (!is_end_of_readable_log(error)) throw;
      throw Error{Code::kUpgrade,
                  fmt::format("the new cluster's log is needed from its beginning, and {}", error.cause()),
                  fmt::format("Name an archive that has it with TRANLOGOPTIONS ALTARCHIVELOGDEST. If it is gone, {}",
                              way_on_without_log(group))};
    }
  }
  throw not_an_upgrade();
}

// Follows the server's runs, and which of the database's files were changed in those that cannot be decoded.
class RunFinder {
 public:
  explicit RunFinder(const SourceIdentity& source) : source_{source} {}

  void take(const Record& record, Lsn end) {
    if (record.manager == ResourceManager::kHeap || record.manager == ResourceManager::kHeap2) {
      take_heap_record(record);
      return;
    }
    const ControlEvent event = parse_control_event(record, source_.wal_version());
    const bool is_lowered = std::holds_alternative<SettingLowered>(event);
    if (record.manager == ResourceManager::kXlog && record.operation() == kSettingsChanged) is_logical_ = !is_lowered;
    is_lowered_in_run_ |= is_lowered;
    if (const auto* ended = std::get_if<TransactionEnd>(&event)) {
      note_end(ended->xid, ended->committed);
      for (std::size_t index = 0; index < ended->subtransaction_count(); ++index)
        note_end(ended->subtransaction(index), ended->committed);
    }
    if (const auto shutdown = ShutdownRecord::in(record)) {
      if (!can_decode_run()) start_ = {.next_xid = shutdown->next_xid, .durable_at = end};
      is_lowered_in_run_ = false;
    }
  }

  bool can_decode_run() const { return is_logical_ && !is_lowered_in_run_; }
  const Snapshot& start() const { return start_; }
  const std::map<FileId, Lsn>& first_committed_changes() const { return committed_; }

 private:
  void take_heap_record(const Record& record) {
    if (record.blocks().empty() || !source_.database.holds(record.blocks().front().file)) return;
    const auto event = parse_heap_event(record);
    if (event && event->operation != HeapOperation::kInPlace)
      open_[record.xid].try_emplace(source_.database.id_of(event->block->file), record.lsn);
  }

  void note_end(Xid xid, bool committed) {
    const auto ended = open_.extract(xid);
    if (ended.empty() || !committed) return;
    for (const auto& [file, at] : ended.mapped()) {
      Lsn& first = committed_.try_emplace(file, at).first->second;
      first = std::min(first, at);
    }
  }

  const SourceIdentity& source_;
  bool is_logical_ = false;  // pg_resetwal leaves wal_level at minimal.
  bool is_lowered_in_run_ = false;
  Snapshot start_;
  std::unordered_map<Xid, std::map<FileId, Lsn>> open_;
  std::map<FileId, Lsn> committed_;
};

// Empty if capture does not care about the file.
std::string captured_content_of(FileId file, const WalState& now, Relations& relations) {
  if (std::ranges::count(now.progress.catalog_files, file, &CatalogFile::file) != 0) return "the schema";
  const Relation* relation = relations.in_file(file);
  if (relation == nullptr) return "a table that has been dropped or rewritten since";
  return relation->role == Relation::Role::kUnwanted ? "" : to_string(relation->name);
}

}  // namespace

WalState start_of_new_log(const Settings& settings, WalState now, LogSource& log, Lsn old_end, Lsn end) {
  const std::string& group = settings.group;
  RecordReader reader{log, now.source};
  RunFinder runs{now.source};
  Dictionary dictionary = dictionary_of(now);
  try {
    reader.seek(find_first_segment(group, now, log, old_end), {});
    const Record* record = reader.next(end);
    // A pg_resetwal by hand, which may have thrown log away, would have kept the server's usual setting.
    const auto reset = record != nullptr ? ShutdownRecord::in(*record) : std::nullopt;
    if (!reset || reset->full_page_writes) throw not_an_upgrade();
    for (; record != nullptr; record = reader.next(end)) runs.take(*record, reader.position());
    if (!runs.can_decode_run()) {
      throw Error{Code::kUpgrade, "full_page_writes has been off since the new server was last started",
                  "Restart it, and run this again."};
    }
    EarlierCatalogs earlier{now.source, dictionary, now.progress.catalog_files};
    reader.seek(runs.start().durable_at, {});
    while ((record = reader.next(end)) != nullptr) earlier.take(*record);
    earlier.restore();
  } catch (const Malformed& malformed) {
    throw cannot_begin(group, fmt::format("the new cluster's log cannot be followed from its beginning, at LSN {}: {}",
                                          to_string(reader.position()), malformed.what()));
  }

  const Lsn start = runs.start().durable_at;
  Relations relations{dictionary, settings.extract.tables};
  for (const auto& [file, at] : runs.first_committed_changes()) {
    const std::string content = at < start ? captured_content_of(file, now, relations) : "";
    if (content.empty()) continue;
    throw cannot_begin(group, fmt::format("{} was changed at LSN {} of the new cluster, before that ran with wal_level "
                                          "= logical and full_page_writes = on",
                                          content, to_string(at)));
  }

  now.restart = {log.history().timeline_at(start), start};
  now.first_timeline = now.restart.timeline;
  now.snapshot = runs.start();
  now.dictionary = to_blob(dictionary);
  now.oldest_open = start;
  now.progress.read = {.timeline = now.restart.timeline, .end = start};
  now.progress.redo_points = {now.restart};
  now.progress.recent_xid = now.snapshot.next_xid;
  return now;
}

}  // namespace redogate::extract
