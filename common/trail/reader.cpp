#include "common/trail/reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/secrecy.h"
#include "common/trail/object_format.h"

namespace redogate::trail {
namespace {

// A read that races with the writer cutting the tail can mix old and new bytes. Damage is the same every time.
constexpr int kReadsBeforeDamage = 3;

void decode_heartbeat(Bytes payload, Heartbeat& heartbeat) {
  ByteReader reader{payload};
  read_heartbeat(reader, heartbeat);
  reader.expect_end("a heartbeat");
}

// Over a shared file system the writer has another clock. One that is ahead must not hide the silence that follows.
void bring_back_from_future(Heartbeat& heartbeat) {
  const Duration ahead = std::max(heartbeat.hops.back().time, heartbeat.complete_until) - wall_clock();
  if (ahead > Duration{}) heartbeat.convert_to_clock(-ahead);
}

// Up to any damage, which is for a Reader to report.
std::optional<Heartbeat> last_heartbeat_in(BlockReader& blocks) {
  std::optional<Heartbeat> last;
  try {
    for (Heartbeat next; const auto header = blocks.peek();) {
      if (header->kind != BlockKind::kHeartbeat) {
        blocks.skip();
        continue;
      }
      decode_heartbeat(blocks.take(*header), next);
      last = next;
    }
  } catch (const Malformed&) {
    return last;
  }
  return last;
}

}  // namespace

std::optional<Identity> read_identity(FileSystem& files, const Path& trail) {
  for (const std::uint32_t sequence : list_files(files, trail)) {
    if (const auto blocks = BlockReader::open(files, trail, sequence)) return blocks->file_header().identity;
  }
  return std::nullopt;
}

Csn find_last_commit(FileSystem& files, const Path& trail) {
  for (auto sequences = list_files(files, trail); !sequences.empty(); sequences.pop_back()) {
    auto blocks = BlockReader::open(files, trail, sequences.back());
    if (!blocks) continue;
    try {
      while (blocks->peek()) blocks->skip();
    } catch (const Malformed&) {
      // Beyond every commit, so that a reader goes on to the damage and reports it.
      return kAfterEveryCsn;
    }
    return blocks->mark().last_commit;
  }
  return {};
}

std::optional<Heartbeat> find_last_heartbeat(FileSystem& files, const Path& trail) {
  std::vector<std::uint32_t> sequences = list_files(files, trail);
  for (int left = 2; left > 0 && !sequences.empty(); --left, sequences.pop_back()) {
    auto blocks = BlockReader::open(files, trail, sequences.back());
    if (auto last = blocks ? last_heartbeat_in(*blocks) : std::nullopt) {
      bring_back_from_future(*last);
      return last;
    }
  }
  return std::nullopt;
}

std::uint32_t find_first_file(FileSystem& files, const Path& trail, const CommitRange& range) {
  if (!range.from.is_set()) return 0;
  for (auto sequences = list_files(files, trail); !sequences.empty(); sequences.pop_back()) {
    Reader reader{files, trail, std::nullopt};
    reader.pass_files_before(sequences.back());
    if (reader.next() == Reader::Event::kBegin && range.begins_after(reader.transaction())) return sequences.back();
  }
  return 0;
}

Reader::Reader(FileSystem& files, Path trail, std::optional<Csn> after)
    : files_{files}, trail_{std::move(trail)}, delivered_{after}, skipping_{after > Csn{}} {}

Reader::Event Reader::next() {
  for (;;) {
    if (records_.done()) {
      const Progress progress = load_records();
      if (progress == Progress::kDry) return Event::kDry;
      if (progress == Progress::kCutBack) {
        blocks_.reset();
        if (!in_transaction_) continue;
        in_transaction_ = false;
        return Event::kCutBack;
      }
    }
    try {
      const auto event = read_record();
      if (!event) continue;
      record_number_ = event == Event::kBegin ? 0 : record_number_ + 1;
      return *event;
    } catch (const Malformed& malformed) {
      throw damage(trail_, position_, malformed.what());
    }
  }
}

std::optional<Reader::Event> Reader::read_record() {
  position_ = {blocks_->mark().end.sequence, blocks_->mark().end.offset - records_.rest().size()};
  const auto kind = records_.read<std::uint8_t>("a record's kind");
  if (const RecordKind framing{kind}; framing == RecordKind::kBegin || framing == RecordKind::kResume) {
    begin_transaction(framing);
    if (skipping_ || in_transaction_) return std::nullopt;
    in_transaction_ = true;
    return Event::kBegin;
  }
  if (!trail_in_transaction_) throw Malformed{"a record is outside any transaction"};

  if (RecordKind{kind} == RecordKind::kCommit) {
    trail_in_transaction_ = in_transaction_ = false;
    if (skipping_) {
      skipping_ = transaction_.csn != delivered_;
      return std::nullopt;
    }
    delivered_ = transaction_.csn;
    return Event::kCommit;
  }
  if (is_object_record(kind)) {
    object_change_ = read_object_change(records_, kind);
    return skipping_ ? std::nullopt : std::optional{Event::kObjectChange};
  }
  const auto table = tables_.find(read_change(records_, kind, change_));
  if (table == tables_.end()) throw Malformed{"a change names a table that the file has not defined"};
  if (skipping_) return std::nullopt;
  table_ = &table->second;
  change_.table = table_->get();
  return Event::kChange;
}

// A commit is in the same block as the record before it.
bool Reader::is_last_change() const {
  for (ByteReader ahead = records_; !ahead.done();) {
    const auto kind = ahead.read<std::uint8_t>("a record's kind");
    if (!is_object_record(kind)) return RecordKind{kind} == RecordKind::kCommit;
    read_object_change(ahead, kind);
  }
  return false;
}

void Reader::begin_transaction(RecordKind kind) {
  const Csn in_hand = transaction_.csn;
  read_transaction(records_, transaction_);
  if ((kind == RecordKind::kResume) != trail_in_transaction_ || (in_transaction_ && transaction_.csn != in_hand)) {
    throw Malformed{"a transaction's records are out of place"};
  }
  trail_in_transaction_ = true;
  if (skipping_ && transaction_.csn > delivered_) {
    throw Error{Code::kTrailMismatch,
                fmt::format("the trail has no transaction at the checkpoint, {}: in {} it goes on with {}",
                            to_string(*delivered_), describe(trail_, position_), to_string(transaction_.csn)),
                "Restore the checkpoint, or the trail files that it was made from."};
  }
  if (!skipping_ && transaction_.csn <= delivered_) throw Malformed{"a transaction is out of commit order"};
}

Reader::Progress Reader::load_records() {
  if (!blocks_ && !open_first_file()) return Progress::kDry;
  for (int failed_reads = 0; records_.done();) {
    try {
      if (const Progress progress = load_block(); progress != Progress::kBlock) return progress;
    } catch (const Malformed& malformed) {
      if (!blocks_->mark_survives()) return Progress::kCutBack;
      ++failed_reads;
      if (failed_reads == kReadsBeforeDamage) throw damage(trail_, blocks_->mark().end, malformed.what());
      blocks_->seek(blocks_->mark());
    }
  }
  return Progress::kBlock;
}

Reader::Progress Reader::load_block() {
  if (file_ended_) {
    if (open_next_file()) return Progress::kBlock;
    return blocks_->mark_survives() ? Progress::kDry : Progress::kCutBack;
  }
  auto header = blocks_->peek();
  if (!header) {
    if (!blocks_->mark_survives()) return Progress::kCutBack;
    if (!files_.exists(file_path(trail_, blocks_->mark().end.sequence + 1))) return Progress::kDry;
    header = blocks_->peek();  // The writer ends a file before it begins the next.
    if (!header) throw Malformed{"the file is cut short, though a later one exists"};
  }

  if (header->kind == BlockKind::kDefinitions) {
    const Mark before = blocks_->mark();
    const Bytes payload = take_payload(*header);
    try {
      read_definitions(payload);
    } catch (const Malformed& malformed) {
      throw damage(trail_, before.end, malformed.what());
    }
  } else if (header->kind == BlockKind::kEndOfFile) {
    blocks_->skip();
    file_ended_ = true;
  } else if (header->kind == BlockKind::kHeartbeat) {
    take_heartbeat(*header);
  } else if (skipping_ && header->last_commit < delivered_) {
    blocks_->skip();
    trail_in_transaction_ = header->kind == BlockKind::kOpen;
  } else {
    records_ = ByteReader{take_payload(*header)};
  }
  return Progress::kBlock;
}

void Reader::take_heartbeat(const BlockHeader& header) {
  if (trail_in_transaction_) throw Malformed{"a heartbeat is inside a transaction"};
  const TrailPosition at = blocks_->mark().end;
  Bytes payload;
  try {
    payload = blocks_->take(header);
  } catch (const Malformed&) {
    if (!skipping_) throw;
    return blocks_->skip();  // As with transactions, damage before the start is no obstacle.
  }
  Heartbeat& heartbeat = heartbeat_ ? *heartbeat_ : heartbeat_.emplace();
  try {
    decode_heartbeat(payload, heartbeat);
  } catch (const Malformed& malformed) {
    heartbeat_.reset();
    throw damage(trail_, at, malformed.what());
  }
  heartbeat_position_ = at;
  ++heartbeats_passed_;
  if (visit_heartbeat_) visit_heartbeat_(heartbeat);
  bring_back_from_future(heartbeat);
}

bool Reader::tail_unfinished() {
  if (in_transaction_) return true;
  if (!blocks_ || !blocks_->has_bytes_past_mark()) return false;
  try {
    const auto next = blocks_->peek();
    return !next || next->kind != BlockKind::kHeartbeat;
  } catch (const Malformed&) {
    return true;
  }
}

// The checksum is of the encrypted bytes, so damage is told from a wrong key, and cutting back needs no key.
Bytes Reader::take_payload(const BlockHeader& header) {
  const TrailPosition at = blocks_->mark().end;
  const Bytes payload = blocks_->take(header);
  try {
    return header.is_encrypted
               ? decryptor_.open(payload, cipher_context(header), file_path(trail_, at.sequence).native())
               : payload;
  } catch (const Malformed& malformed) {
    throw damage(trail_, at, malformed.what());
  }
}

// Picks the newest file that begins early enough. Offsets are never stored, so a rewritten tail does no harm.
bool Reader::open_first_file() {
  auto sequences = list_files(files_, trail_);
  std::erase_if(sequences, [&](std::uint32_t sequence) { return sequence < first_sequence_; });
  if (sequences.empty()) return false;
  const std::uint32_t oldest = sequences.front();
  for (sequences.resize(delivered_ ? sequences.size() : 1); !sequences.empty(); sequences.pop_back()) {
    auto blocks = BlockReader::open(files_, trail_, sequences.back());
    if (!blocks) continue;
    const FileHeader& header = blocks->file_header();
    const bool exactly_there = header.last_commit == delivered_ && !header.begins_in_transaction;
    if (delivered_ && !exactly_there && header.last_commit >= delivered_) continue;
    skipping_ = delivered_ && !exactly_there;
    trail_in_transaction_ = header.begins_in_transaction;
    file_ended_ = false;
    position_ = blocks->mark().end;
    blocks_ = std::move(blocks);
    tables_.clear();
    return true;
  }
  throw_missing(oldest == 0 ? 0 : oldest - 1);
}

bool Reader::open_next_file() {
  const std::uint32_t sequence = blocks_->mark().end.sequence + 1;
  auto next = BlockReader::open(files_, trail_, sequence);
  if (!next) {
    const auto sequences = list_files(files_, trail_);
    if (!sequences.empty() && sequences.back() > sequence && !files_.exists(file_path(trail_, sequence))) {
      throw_missing(sequence);
    }
    return false;
  }
  if (next->file_header().link != blocks_->mark().checksum) {
    if (!blocks_->mark_survives()) return false;
    throw damage(trail_, {sequence, 0}, "the file does not follow from the one before it");
  }
  blocks_ = std::move(next);
  file_ended_ = false;
  tables_.clear();
  return true;
}

void Reader::read_definitions(Bytes payload) {
  for (ByteReader reader{payload}; !reader.done();) {
    const std::uint64_t number = reader.read_varint("a table number");
    TableDefinition definition = read_definition(reader);
    if (!master_key().empty()) secrecy::note_table(to_string(definition.name));
    TablePointer& latest = latest_definitions_[definition.source_id];
    if (!latest || *latest != definition) latest = std::make_shared<const TableDefinition>(std::move(definition));
    tables_[number] = latest;
  }
}

void Reader::throw_missing(std::uint32_t sequence) const {
  throw Error{
      Code::kTrailMissing,
      fmt::format("trail file {} is missing, and holds transactions that are still needed",
                  file_path(trail_, sequence).string()),
      "Put the file back and start the group again. To go on without its transactions, use ALTER with EXTSEQNO."};
}

}  // namespace redogate::trail
