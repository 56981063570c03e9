#include "extract/sources/postgres_wal/old_rows/table_pages.h"

#include <fmt/core.h>

#include "common/base/hold_up.h"
#include "extract/sources/postgres_wal/datum/tuple.h"
#include "extract/sources/postgres_wal/wal/prune_event.h"
#include "extract/sources/postgres_wal/wal/record_reader.h"

namespace redogate::extract {
namespace {

Bytes values_of(Bytes tuple) { return tuple.empty() ? tuple : tuple.substr(tuple_header_bytes(tuple)); }

void add_new_tuples(const HeapEvent& event, TablePage& page) {
  if (event.operation == HeapOperation::kInsert || event.operation == HeapOperation::kUpdate)
    page.add(event.slot, event.block->data);
  ByteReader batch{event.block->data};
  for (std::size_t row = 0; row < event.row_count; ++row) page.add(event.slot_of_row(row), take_batch_tuple(batch));
}

void remove_pruned(const PruneEvent& pruned, TablePage& page) {
  for (const auto& [slots, stride] : {std::pair{pruned.redirected, 4U}, {pruned.dead, 2U}, {pruned.unused, 2U}}) {
    for (std::size_t at = 0; at < slots.size(); at += stride) page.remove(read_at<std::uint16_t>(slots, at, "a slot"));
  }
}

}  // namespace

void TablePages::begin_to_follow(FileId file) {
  followed_.insert(file);
  may_be_followed_.set(filenode_of(file) % may_be_followed_.size());
}

void TablePages::restore(const std::vector<Chunk>& saved) {
  try {
    for (const FileId file : store_.restore(saved)) begin_to_follow(file);
  } catch (const Malformed& malformed) {
    throw Error{Code::kCheckpointDamaged,
                fmt::format("a table's page in the BR files is damaged: {}", malformed.what()),
                "Remove the group's BR files. The extract then starts from its normal checkpoint."};
  }
}

bool TablePages::follows(const BlockReference& block) {
  if (!block.main_fork || !source_.database.holds(block.file)) return false;
  const FileId file = page_of(block).file;
  if (followed_.contains(file)) return true;
  if ((block.image.empty() && !block.starts_empty) || !is_wanted_(file)) return false;
  begin_to_follow(file);
  return true;
}

void TablePages::play(const Record& record) {
  for (const BlockReference& block : record.blocks()) {
    if (!follows(block)) continue;
    try {
      play_block(record, block, record.manager == ResourceManager::kXlog ? std::nullopt : parse_heap_event(record));
    } catch (const Malformed& malformed) {
      throw Malformed{fmt::format("a record does not fit page {} of file {} as the log before has left it: {}",
                                  block.number, block.file.filenode, malformed.what())};
    }
  }
}

void TablePages::play_block(const Record& record, const BlockReference& block, const std::optional<HeapEvent>& event) {
  const PageId id = page_of(block);
  const std::optional<Lsn> changed = store_.changed_at(id);
  if (changed >= record.lsn) return;
  if (!block.image.empty() || block.starts_empty) {
    if (found_ && !changed) found_->push_back(id);
    if (!block.image.empty()) return take_image(record, block, event);
    store_.make(id).page.start_empty();
  } else if (!changed) {
    return;
  }
  // Only log from before wal_level was raised has an update that is not whole.
  if (event && (event->borrows_prefix || event->borrows_suffix || event->operation == HeapOperation::kInPlace))
    return store_.forget(id);
  const auto pruned = event ? std::nullopt : parse_prune_event(record, version_);
  if (!pruned && !event && !block.starts_empty) return;
  PageStore::Held& held = *store_.find(id);
  held.changed = record.lsn;
  if (pruned) remove_pruned(*pruned, held.page);
  if (event && event->block == &block) add_new_tuples(*event, held.page);
}

// An image is from after the change, which has only marked the old tuple.
void TablePages::take_image(const Record& record, const BlockReference& block, const std::optional<HeapEvent>& event) {
  const PageId id = page_of(block);
  const bool has_old_tuple =
      event && event->logical && event->has_old_tuple() && &event->block_of_old_tuple() == &block;
  const std::size_t slot = has_old_tuple ? event->slot_of_old_tuple() : 0;
  std::optional<std::string> expected;
  if (const PageStore::Held* before = has_old_tuple ? store_.find_in_memory(id) : nullptr)
    expected = values_of(before->page.tuple(slot));
  PageStore::Held& held = store_.make(id);
  held.changed = record.lsn;
  held.page.load_image(block, version_);
  if (!has_old_tuple) return;
  const Bytes tuple = held.page.tuple(slot);
  if (tuple.empty() || held.page.xmax_of(slot) != new_xmax_of_old_tuple(record) ||
      (expected && *expected != values_of(tuple)))
    throw Malformed{fmt::format("its image has another row in slot {}", slot)};
}

Bytes TablePages::old_tuple(const HeapEvent& event) {
  const PageId id = page_of_old_tuple(event);
  store_.note_use(id.file);
  const PageStore::Held* held = store_.find(id);
  if (held == nullptr) return {};
  const Bytes tuple = held->page.tuple(event.slot_of_old_tuple());
  if (tuple.empty()) {
    throw Malformed{fmt::format("a record changes slot {} of page {} in file {}, where the log before has left no row",
                                event.slot_of_old_tuple(), id.number, filenode_of(id.file))};
  }
  return tuple;
}

// The pages of the cycle before stay too, since a standby that is promoted now may go by that one.
void TablePages::note_checkpoint(Lsn redo) {
  if (redo <= redo_) return;
  searched_from_ = {};
  if (std::erase_if(followed_, [&](FileId file) { return !is_wanted_(file); }) > 0) {
    store_.forget_files([&](FileId file) { return !followed_.contains(file); });
    may_be_followed_.reset();
    for (const FileId file : std::exchange(followed_, {})) begin_to_follow(file);
  }
  store_.thin_out_before(std::exchange(redo_, redo));
}

bool TablePages::search(WalBytes& log, PageId wanted, Lsn redo, Lsn to, const Signal& stop) {
  begin_to_follow(wanted.file);
  const Lsn first = searched_from_ == Lsn{} ? redo : std::min(redo, searched_from_);
  BackwardSteps back{log, source_, to};
  for (std::uint64_t steps = (source_.segment_start(to) - source_.segment_start(first)) / source_.segment_bytes + 1;
       !back.is_at_oldest() && !store_.changed_at(wanted); steps *= 2) {
    if (const std::optional<Lsn> from = back.take(steps); from && *from < to) {
      play_again(log, *from, to, stop);
      searched_from_ = *from;
    }
  }
  return store_.changed_at(wanted).has_value();
}

void TablePages::play_again(WalBytes& log, Lsn from, Lsn to, const Signal& stop) {
  RecordReader reader{log, source_};
  reader.seek(from, {});
  HoldUp hold_up;
  found_.emplace();
  try {
    for (Lsn segment; const Record* record = reader.next(to);) {
      if (segment != source_.segment_start(record->lsn)) {
        segment = source_.segment_start(record->lsn);
        if (stop.raised()) throw StopRequested{};
        hold_up.say(HoldUp::Kind::kAtWork, "reading the log again for a table's pages, at LSN " + to_string(segment));
      }
      follow(*record);
    }
  } catch (...) {
    for (const PageId id : *found_) store_.forget(id);  // They lack their later records.
    found_.reset();
    throw;
  }
  found_.reset();
}

}  // namespace redogate::extract
