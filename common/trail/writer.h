// Appends transactions to a trail, which is its own commit point: what it holds whole has been captured.
//
// A block that holds a commit also ends with one, so the end of the last whole transaction is always the end of a
// block. Cutting back after a crash therefore never touches a block with a transaction that a reader may have applied.
// output.h has the whole argument.
#pragma once

#include <unordered_map>
#include <vector>

#include "common/base/cipher.h"
#include "common/base/random_id.h"
#include "common/change/heartbeat.h"
#include "common/change/table_cache.h"
#include "common/trail/output.h"

namespace redogate::trail {

class Writer final : public ChangeSink {
 public:
  struct Sizes {
    std::uint64_t file_bytes = 500 * kMiB;  // A file ends with the block that reaches this.
    std::size_t block_bytes = 128 * kKiB;
  };

  Writer(FileSystem& files, Path trail, const Mark& durable, Sizes sizes);  // Cuts back, as LocalOutput does.
  Writer(Output& output, Identity identity, const Mark& end, Sizes sizes);

  void encrypt_with(const std::string& master_key);  // What it writes from now on. An empty name changes nothing.

  void begin(const Transaction& transaction) override;
  void append(const Change& change, const TablePointer& owner) override;
  void append(const ObjectChange& change) override;
  void commit() override;

  // Shows all committed transactions to readers, without syncing them. Returns the end of the last, or of the
  // heartbeat after it.
  const Mark& flush();
  void write_heartbeat(const Heartbeat& heartbeat);  // After all that is committed. Inside a transaction, nothing.
  const Mark& begin_next_file();                     // Between two transactions.
  void sync() const { local_->sync(); }              // What has been flushed, of a local trail. Any thread may call it.
  const Identity& identity() const { return identity_; }
  std::uint64_t bytes_cut_back() const { return local_ ? local_->bytes_cut_back() : 0; }

 private:
  struct Table {
    TablePointer definition;
    std::uint32_t number = 0;
    std::optional<std::uint32_t> defined_in_file{};
    bool in_pending_block = false;
  };

  Table& table_of(const TablePointer& definition);
  void write_full_block();
  void write_records(BlockKind kind, std::size_t size);
  void write_definitions();
  void write_block(BlockKind kind, char* block, std::size_t size);
  void roll_over();
  void forget_unused_tables();

  std::unique_ptr<LocalOutput> local_;
  Output& output_;
  Sizes sizes_;
  std::uint32_t run_ = static_cast<std::uint32_t>(random_id());
  Identity identity_;
  Mark written_;               // The last block in the file.
  Mark committed_ = written_;  // The last block that ends with a commit, or is a heartbeat.
  std::string master_key_;
  std::optional<Encryptor> encryptor_;
  ByteBuffer encrypted_;
  bool wrote_open_block_ = false;  // Of the transaction in hand.

  ByteBuffer pending_;             // Room for a block header, then records.
  std::size_t pending_whole_ = 0;  // How much of that ends with a commit.
  Csn pending_commit_ = written_.last_commit;
  Transaction transaction_;
  std::unordered_map<const TableDefinition*, Table> tables_;
  TableCache<Table> recent_tables_;
  std::vector<Table*> pending_tables_;
  std::uint32_t tables_numbered_ = 0;
  std::size_t tables_after_sweep_ = 0;
};

}  // namespace redogate::trail
