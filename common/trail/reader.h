// Reads the transactions of a trail in order, from file to file, while it is being written.
//
// The tail may be unfinished, and a writer that restarts may cut it back and write it again (see output.h). So where a
// block is missing or does not verify, the reader first looks whether the block before it is still in the file. If not,
// the tail was cut back, and it finds its place again by the CSN of the last commit that it gave. If so, a missing
// block is yet to come, and a bad one is damage once it has been bad in three reads.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "common/base/cipher.h"
#include "common/change/commit_range.h"
#include "common/change/heartbeat.h"
#include "common/trail/block_reader.h"

namespace redogate::trail {

// The identity in the oldest file; nothing if the trail has no file yet.
std::optional<Identity> read_identity(FileSystem& files, const Path& trail);

// The last whole transaction in the trail as it is now, judged by block headers alone.
Csn find_last_commit(FileSystem& files, const Path& trail);

// The latest in the last two files.
std::optional<Heartbeat> find_last_heartbeat(FileSystem& files, const Path& trail);

// Where to begin reading for the range. Of the files from there on it reads the first transaction, and nothing of
// those before.
std::uint32_t find_first_file(FileSystem& files, const Path& trail, const CommitRange& range);

class Reader {
 public:
  enum class Event {
    kBegin,
    kChange,
    kObjectChange,
    kCommit,
    kDry,      // Nothing more for now, perhaps inside a transaction. Call again once the trail has grown.
    kCutBack,  // The writer has withdrawn the transaction in hand: undo its changes. It may begin again.
  };

  // Reads what follows the transaction `after`, which must be in the trail or still to come; the default Csn
  // reads from the trail's very first. With no Csn it reads whatever files are left, even from inside a transaction.
  Reader(FileSystem& files, Path trail, std::optional<Csn> after);

  // For a reader with no Csn, before the first next(): it begins with this file, or the next that is left.
  void pass_files_before(std::uint32_t sequence) { first_sequence_ = sequence; }

  // Damage and gaps throw an Error that names the file.
  Event next();

  // These describe the latest event, and live until the next. Equal definitions are the same object.
  const Transaction& transaction() const { return transaction_; }
  const Change& change() const { return change_; }
  const ObjectChange& object_change() const { return object_change_; }
  const TablePointer& table() const { return *table_; }
  TrailPosition position() const { return position_; }
  std::uint64_t record_number() const { return record_number_; }             // In its transaction, from 1.
  bool is_last_change() const;                                               // Of the rows of its transaction.
  const std::string& master_key() const { return decryptor_.master_key(); }  // Empty until a block was encrypted.
  const Identity& identity() const { return blocks_->file_header().identity; }

  // Heartbeats are no events. This is the latest that next() has passed, also on its way to the start.
  const std::optional<Heartbeat>& heartbeat() const { return heartbeat_; }
  TrailPosition heartbeat_position() const { return heartbeat_position_; }  // Of its block.
  std::uint64_t heartbeats_passed() const { return heartbeats_passed_; }
  // For a caller that wants each, just as it is in the file.
  void on_heartbeat(std::function<void(const Heartbeat&)> visit) { visit_heartbeat_ = std::move(visit); }

  // At kDry: whether the trail has shown the transaction to start after, and whether it ends in an unfinished one.
  bool reached_start() const { return !skipping_; }
  bool tail_unfinished();

 private:
  enum class Progress { kBlock, kDry, kCutBack };

  std::optional<Event> read_record();
  void begin_transaction(RecordKind kind);
  Progress load_records();
  Progress load_block();
  Bytes take_payload(const BlockHeader& header);
  void take_heartbeat(const BlockHeader& header);
  bool open_first_file();
  bool open_next_file();
  void read_definitions(Bytes payload);
  [[noreturn]] void throw_missing(std::uint32_t sequence) const;

  FileSystem& files_;
  Path trail_;
  std::optional<Csn> delivered_;  // The last commit that the caller has had.
  bool skipping_ = false;         // The trail has not come to that commit yet.
  std::uint32_t first_sequence_ = 0;
  std::optional<BlockReader> blocks_;
  bool file_ended_ = false;
  bool trail_in_transaction_ = false;  // The records so far, skipped or not, leave one open.
  std::uint64_t record_number_ = 0;
  bool in_transaction_ = false;  // The caller has had its kBegin.

  std::optional<Heartbeat> heartbeat_;
  TrailPosition heartbeat_position_;
  std::uint64_t heartbeats_passed_ = 0;
  std::function<void(const Heartbeat&)> visit_heartbeat_;

  Decryptor decryptor_;
  ByteReader records_;
  Transaction transaction_;
  Change change_;
  ObjectChange object_change_;
  const TablePointer* table_ = nullptr;
  TrailPosition position_;
  std::unordered_map<std::uint64_t, TablePointer> tables_;    // By number, in this file.
  std::map<std::uint32_t, TablePointer> latest_definitions_;  // By source id.
};

}  // namespace redogate::trail
