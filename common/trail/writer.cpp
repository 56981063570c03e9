#include "common/trail/writer.h"

#include <fmt/core.h>

#include "common/base/activity.h"
#include "common/base/crc32c.h"
#include "common/base/random_id.h"
#include "common/trail/object_format.h"

namespace redogate::trail {
namespace {

Mark create_file(FileSystem& files, const Path& trail, const FileHeader& header) {
  const std::string encoded = encode(header);
  files.replace_durably(file_path(trail, header.sequence), encoded);
  return mark_after(header, encoded);
}

std::unique_ptr<File> open_existing(FileSystem& files, const Path& file) {
  auto opened = files.open(file, OpenMode::kUpdate);
  if (!opened) throw_system_error(ENOENT, "open", file.string());
  return opened;
}

// Nothing past a synced mark has been promised to anyone, so damage there is a torn write and ends the search.
Mark end_of_whole_transactions(FileSystem& files, const Path& trail, BlockReader blocks) {
  Mark last_commit = blocks.mark();
  try {
    while (const auto header = blocks.peek()) {
      blocks.take(*header);
      if (header->kind == BlockKind::kCommitted) last_commit = blocks.mark();
      if (header->kind != BlockKind::kEndOfFile) continue;
      auto next = BlockReader::open(files, trail, blocks.mark().end.sequence + 1);
      if (!next || next->file_header().link != blocks.mark().checksum) break;
      blocks = std::move(*next);
      if (!blocks.file_header().begins_in_transaction) last_commit = blocks.mark();
    }
  } catch (const Malformed&) {
    return last_commit;
  }
  return last_commit;
}

}  // namespace

Mark create(FileSystem& files, const Path& trail, const Identity& identity) {
  return create_file(files, trail, {.identity = identity});
}

void sync_through(FileSystem& files, const Path& trail, const Mark& mark) {
  const Doing doing{Activity::kSyncTrail};
  files.sync_file(file_path(trail, mark.end.sequence));  // Earlier files were synced as they ended.
}

Writer::Writer(FileSystem& files, Path trail, const Mark& durable, Sizes sizes)
    : files_{files}, trail_{std::move(trail)}, sizes_{sizes}, run_{static_cast<std::uint32_t>(random_id())} {
  recover(durable);
  pending_.extend(BlockHeader::kBytes);
}

void Writer::recover(const Mark& durable) {
  auto blocks = BlockReader::open(files_, trail_, durable.end.sequence);
  if (!blocks) {
    throw Error{Code::kTrailMissing,
                fmt::format("trail file {} is missing", file_path(trail_, durable.end.sequence).string()),
                "Put it back. The extract goes on from its checkpoint in that file."};
  }
  identity_ = blocks->file_header().identity;
  blocks->seek(durable);
  if (!blocks->mark_survives()) throw damage(trail_, durable.end, "the file lacks what the checkpoint says it holds");
  written_ = committed_ = end_of_whole_transactions(files_, trail_, std::move(*blocks));
  pending_commit_ = committed_.last_commit;

  // Newest first, so that neither a reader nor a second crash meets a gap.
  for (auto later = list_files(files_, trail_); later.back() > written_.end.sequence; later.pop_back()) {
    bytes_cut_back_ += open_existing(files_, file_path(trail_, later.back()))->size();
    files_.remove(file_path(trail_, later.back()));
    files_.sync_directory(trail_.parent_path());
  }
  file_ = open_existing(files_, file_path(trail_, written_.end.sequence));
  if (file_->size() > written_.end.offset) {
    bytes_cut_back_ += file_->size() - written_.end.offset;
    file_->truncate(written_.end.offset);
  }
}

void Writer::begin(const Transaction& transaction) {
  invariant(transaction.csn > pending_commit_, "transactions reach the trail once, in commit order");
  transaction_ = transaction;
  put_transaction(pending_, RecordKind::kBegin, transaction);
}

void Writer::append(const Change& change, const TablePointer& owner) {
  if (change.old_image.size() + change.new_image.size() > kLargestRowBytes) {
    throw Error{Code::kRowTooLarge,
                fmt::format("a row of {} in the transaction at {} is larger than the limit of {} bytes",
                            to_string(owner->name), to_string(transaction_.csn), kLargestRowBytes),
                "Leave the table out with TABLEEXCLUDE."};
  }
  if (pending_.size() >= sizes_.block_bytes) write_full_block();
  put_change(pending_, table_of(owner).number, change);
}

void Writer::append(const ObjectChange& change) {
  if (pending_.size() >= sizes_.block_bytes) write_full_block();
  put_object_change(pending_, change);
}

void Writer::write_full_block() {
  if (pending_whole_ > 0) return write_records(BlockKind::kCommitted, pending_whole_);
  write_records(BlockKind::kOpen, pending_.size());
  put_transaction(pending_, RecordKind::kResume, transaction_);
}

void Writer::commit() {
  pending_.put(static_cast<std::uint8_t>(RecordKind::kCommit));
  pending_whole_ = pending_.size();
  pending_commit_ = transaction_.csn;
  if (pending_.size() >= sizes_.block_bytes) flush();
}

const Mark& Writer::flush() {
  if (pending_whole_ > 0) write_records(BlockKind::kCommitted, pending_whole_);
  return committed_;
}

const Mark& Writer::begin_next_file() {
  flush();
  roll_over();
  return committed_ = written_;
}

Writer::Table& Writer::table_of(const TablePointer& definition) {
  constexpr std::size_t kMostToLookThrough = 8;
  for (Table* pending : std::span{pending_tables_}.last(std::min(pending_tables_.size(), kMostToLookThrough))) {
    if (pending->definition == definition) return *pending;
  }
  Table& table = tables_[definition.get()];
  if (!table.definition) table = {.definition = definition, .number = tables_numbered_++};
  if (!std::exchange(table.in_pending_block, true)) pending_tables_.push_back(&table);
  return table;
}

void Writer::write_records(BlockKind kind, std::size_t size) {
  if (written_.end.offset >= sizes_.file_bytes) roll_over();
  write_definitions();
  write_block(kind, pending_.data(), size);
  wrote_open_block_ = kind == BlockKind::kOpen;
  if (kind == BlockKind::kCommitted) committed_ = written_;
  pending_whole_ = 0;

  if (size < pending_.size()) {
    pending_.erase_front(size - BlockHeader::kBytes);
    return;  // The records that are left may use any of the pending tables.
  }
  pending_.reset(8 * sizes_.block_bytes);
  pending_.extend(BlockHeader::kBytes);
  for (Table* table : pending_tables_) table->in_pending_block = false;
  pending_tables_.clear();
  if (tables_.size() > 2 * tables_after_sweep_ + 64) forget_unused_tables();
}

void Writer::write_definitions() {
  ByteBuffer block;
  for (Table* table : pending_tables_) {
    if (std::exchange(table->defined_in_file, written_.end.sequence) == written_.end.sequence) continue;
    if (block.empty()) block.extend(BlockHeader::kBytes);
    block.put_varint(table->number);
    put_definition(block, *table->definition);
  }
  if (!block.empty()) write_block(BlockKind::kDefinitions, block.data(), block.size());
}

void Writer::write_block(BlockKind kind, char* block, std::size_t size) {
  const Doing doing{Activity::kWriteTrail};
  count_work(Activity::kWriteTrail, size);
  const Bytes payload = Bytes{block, size}.substr(BlockHeader::kBytes);
  const BlockHeader header{.kind = kind,
                           .payload_bytes = static_cast<std::uint32_t>(payload.size()),
                           .payload_crc = crc32c(payload),
                           .last_commit = kind == BlockKind::kCommitted ? pending_commit_ : written_.last_commit,
                           .run = run_,
                           .link = written_.checksum};
  encode(header, block);
  file_->write(written_.end.offset, {block, size});
  written_ = mark_after(written_, header, {block, BlockHeader::kBytes});
}

void Writer::roll_over() {
  if (written_.end.sequence == kLastSequence) {
    throw Error{Code::kTrailMissing, fmt::format("trail {} has used all its sequence numbers", trail_.string()),
                "Add the extract again, with a new trail."};
  }
  std::string block(BlockHeader::kBytes, '\0');
  write_block(BlockKind::kEndOfFile, block.data(), block.size());
  const Doing doing{Activity::kSyncTrail};
  file_->sync();  // A file that exists vouches for the one before it.
  written_ = create_file(files_, trail_,
                         {.identity = identity_,
                          .sequence = written_.end.sequence + 1,
                          .last_commit = written_.last_commit,
                          .begins_in_transaction = wrote_open_block_,
                          .link = written_.checksum});
  file_ = open_existing(files_, file_path(trail_, written_.end.sequence));
}

// A definition that only this writer still holds was outdated by DDL, and will not come again.
void Writer::forget_unused_tables() {
  std::erase_if(tables_, [](const auto& entry) { return entry.second.definition.use_count() == 1; });
  tables_after_sweep_ = tables_.size();
}

}  // namespace redogate::trail
