#include "common/trail/writer.h"

#include <fmt/core.h>

#include "common/base/activity.h"
#include "common/base/crc32c.h"
#include "common/trail/object_format.h"

namespace redogate::trail {

Writer::Writer(FileSystem& files, Path trail, const Mark& durable, Sizes sizes)
    : local_{std::make_unique<LocalOutput>(files, std::move(trail), durable)},
      output_{*local_},
      sizes_{sizes},
      identity_{local_->identity()},
      written_{local_->start()} {
  pending_.extend(BlockHeader::kBytes);
}

Writer::Writer(Output& output, Identity identity, const Mark& end, Sizes sizes)
    : output_{output}, sizes_{sizes}, identity_{std::move(identity)}, written_{end} {
  pending_.extend(BlockHeader::kBytes);
}

void Writer::encrypt_with(const std::string& master_key) {
  if (master_key.empty() || master_key == master_key_) return;
  encryptor_.emplace(master_key);
  master_key_ = master_key;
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

void Writer::write_heartbeat(const Heartbeat& heartbeat) {
  flush();
  if (pending_.size() > BlockHeader::kBytes) return;
  if (written_.end.offset >= sizes_.file_bytes) roll_over();
  ByteBuffer block;
  block.extend(BlockHeader::kBytes);
  put(block, heartbeat);
  write_block(BlockKind::kHeartbeat, block.data(), block.size());
  committed_ = written_;
}

const Mark& Writer::begin_next_file() {
  flush();
  roll_over();
  committed_ = written_;
  return committed_;
}

Writer::Table& Writer::table_of(const TablePointer& definition) {
  Table& table = recent_tables_.find(definition.get(), [&] { return &tables_[definition.get()]; });
  if (!table.definition) table = {.definition = definition, .number = tables_numbered_++};
  if (!table.in_pending_block) pending_tables_.push_back(&table);
  table.in_pending_block = true;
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
    if (table->defined_in_file == written_.end.sequence) continue;
    table->defined_in_file = written_.end.sequence;
    if (block.empty()) block.extend(BlockHeader::kBytes);
    block.put_varint(table->number);
    put_definition(block, *table->definition);
  }
  if (!block.empty()) write_block(BlockKind::kDefinitions, block.data(), block.size());
}

void Writer::write_block(BlockKind kind, char* block, std::size_t size) {
  const ActivityScope scope{Activity::kWriteTrail};
  count_work(Activity::kWriteTrail, size);
  BlockHeader header{.kind = kind,
                     .last_commit = kind == BlockKind::kCommitted ? pending_commit_ : written_.last_commit,
                     .run = run_,
                     .link = written_.checksum,
                     .is_encrypted = encryptor_ && kind != BlockKind::kEndOfFile && kind != BlockKind::kHeartbeat};
  if (encryptor_ && header.is_encrypted) {
    encrypted_.reset(8 * sizes_.block_bytes);
    encrypted_.extend(BlockHeader::kBytes);
    encryptor_->append(encrypted_, cipher_context(header), Bytes{block, size}.substr(BlockHeader::kBytes));
    block = encrypted_.data();
    size = encrypted_.size();
  }
  const Bytes payload = Bytes{block, size}.substr(BlockHeader::kBytes);
  header.payload_bytes = static_cast<std::uint32_t>(payload.size());
  header.payload_crc = crc32c(payload);
  encode(header, block);
  output_.write(written_.end.offset, {block, size});
  written_ = mark_after(written_, header, {block, BlockHeader::kBytes});
}

void Writer::roll_over() {
  std::string block(BlockHeader::kBytes, '\0');
  write_block(BlockKind::kEndOfFile, block.data(), block.size());
  const FileHeader header = header_after(identity_, written_, wrote_open_block_);
  output_.begin_file(header);
  written_ = mark_after(header, encode(header));
  if (encryptor_) encryptor_.emplace(master_key_);  // It may have a new version.
}

// A definition that only this writer still holds was outdated by DDL, and will not come again.
void Writer::forget_unused_tables() {
  std::erase_if(tables_, [](const auto& entry) { return entry.second.definition.use_count() == 1; });
  recent_tables_.clear();
  tables_after_sweep_ = tables_.size();
}

}  // namespace redogate::trail
