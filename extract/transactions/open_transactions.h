// The transactions that have written in the source database and not yet ended, within one budget of memory.
//
// Each has one queue, for its subtransactions too. They nest like a stack, so all that follows a subtransaction's
// first record is its own or its children's, and rolling it back only cuts the queue short.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>

#include <algorithm>
#include "common/base/clock.h"
#include "common/change/position.h"
#include "common/change/xid.h"
#include "extract/transactions/change_queue.h"

namespace redogate::extract {

struct Subtransaction {
  Xid xid;
  std::uint64_t queue_size;  // These two as they were before its first record.
  std::uint64_t items;
};

// All that is known of an open transaction, but for its entries.
struct TransactionFacts {
  Xid xid = Xid::kNone;
  Lsn first_lsn{};
  Timestamp began{};  // An estimate from below: the log has no record of a beginning.
  std::uint64_t items = 0;
  std::uint64_t forced_bytes = 0;  // How much of the queue FORCETRANS has written already.
  Lsn prepared_at{};
  bool changes_catalogs = false;
  bool skipped = false;
  std::vector<Subtransaction> subtransactions{};
  std::vector<std::uint32_t> passed_over{};  // Sorted: the ids of the unwanted tables whose rows were not queued.

  bool is_prepared() const { return prepared_at != Lsn{}; }
};

struct OpenTransaction : TransactionFacts {
  ChangeQueue queue;
  // Set if it has nothing but rows that any thread can decode, as long as the source's dictionary has this version.
  std::optional<std::uint64_t> only_rows_as_of{};

  // False after SKIPTRANS or FORCETRANS, until the transaction queues something more.
  bool is_pending() const { return (!skipped && forced_bytes == 0) || queue.size() > forced_bytes; }
  bool needs_log() const { return !skipped || changes_catalogs; }
};

struct RestoredTransaction {
  TransactionFacts facts;
  ChangeQueue queue;
};

struct CacheLimits {
  std::uint64_t memory_bytes = 0;
  std::optional<std::uint64_t> disk_bytes{};
};

struct CacheStatistics {
  std::uint64_t transactions = 0;
  std::uint64_t spilled_transactions = 0;
  std::uint64_t memory_bytes = 0;
  std::uint64_t peak_memory_bytes = 0;
  std::uint64_t spill_bytes = 0;
  std::uint64_t spills = 0;
};

class OpenTransactions {
 public:
  OpenTransactions(
      ChunkStore& spill, CacheLimits limits, std::function<void()> before_spill = [] {})
      : spill_{spill}, limits_{limits}, before_spill_{std::move(before_spill)} {}

  // What else the source holds counts toward the limit too. Transactions keep a quarter of it in any case.
  void share_memory_with(std::uint64_t other_bytes) {
    own_limit_ = limits_.memory_bytes - std::min(other_bytes, limits_.memory_bytes / 4 * 3);
  }

  // The top-level transaction that `xid` is, or is part of.
  OpenTransaction* find(Xid xid) { return xid == latest_xid_ ? latest_ : search(xid); }
  OpenTransaction& begin(Xid xid, Lsn at, Timestamp time);
  OpenTransaction& restore(TransactionFacts facts, ChangeQueue queue);
  void link(OpenTransaction& top, Xid subtransaction);

  template <typename SourceEntry>
  [[gnu::always_inline]] void append(OpenTransaction& transaction, const SourceEntry& entry) {
    memory_bytes_ -= transaction.queue.memory_bytes();
    transaction.queue.append(entry);
    memory_bytes_ += transaction.queue.memory_bytes();
    if (memory_bytes_ > peak_memory_bytes_) peak_memory_bytes_ = memory_bytes_;
    if (memory_bytes_ > own_limit_) spill_largest();
  }
  void spill_if_allowed(OpenTransaction& transaction);  // By the limit on the disk.
  void drop_entries(OpenTransaction& transaction);
  void abort(Xid xid);  // A transaction or a subtransaction. One that is not open is ignored.
  void remove(OpenTransaction& transaction);

  std::vector<OpenTransaction*> oldest_first() const;
  CacheStatistics statistics() const;

 private:
  static constexpr std::size_t kTopLevel = SIZE_MAX;
  struct Member {
    OpenTransaction* transaction;
    std::size_t subtransaction;  // Its index, or kTopLevel.
  };

  OpenTransaction* search(Xid xid);
  void cut_queue(OpenTransaction& transaction, std::uint64_t size);
  void roll_back(OpenTransaction& transaction, std::size_t subtransaction);
  bool has_room_on_disk(const OpenTransaction& transaction) const;
  void spill(OpenTransaction& transaction);
  void spill_largest();

  ChunkStore& spill_;
  CacheLimits limits_;
  std::function<void()> before_spill_;
  std::uint64_t own_limit_ = limits_.memory_bytes;
  boost::unordered_flat_map<Xid, std::unique_ptr<OpenTransaction>> transactions_;
  boost::unordered_flat_map<Xid, Member> members_;
  Xid latest_xid_ = Xid::kNone;  // A top-level one. Most records are of the same transaction as the one before.
  OpenTransaction* latest_ = nullptr;
  std::vector<std::unique_ptr<OpenTransaction>> unused_;  // So that a small transaction allocates nothing.
  std::uint64_t memory_bytes_ = 0;
  std::uint64_t peak_memory_bytes_ = 0;
  std::uint64_t spills_ = 0;
};

}  // namespace redogate::extract
