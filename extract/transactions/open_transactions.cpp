#include "extract/transactions/open_transactions.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/error.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kMostUnused = 64;

}  // namespace

OpenTransaction* OpenTransactions::search(Xid xid) {
  const auto found = members_.find(xid);
  if (found == members_.end()) return nullptr;
  if (found->second.subtransaction == kTopLevel)
    std::tie(latest_xid_, latest_) = std::tie(xid, found->second.transaction);
  return found->second.transaction;
}

OpenTransaction& OpenTransactions::begin(Xid xid, Lsn at, Timestamp time) {
  if (unused_.empty()) unused_.push_back(std::make_unique<OpenTransaction>());
  OpenTransaction& transaction = *(transactions_[xid] = std::move(unused_.back()));
  unused_.pop_back();
  static_cast<TransactionFacts&>(transaction) = {.xid = xid, .first_lsn = at, .began = time};
  transaction.only_rows_as_of.reset();
  members_[xid] = {&transaction, kTopLevel};
  latest_xid_ = xid;
  latest_ = &transaction;
  memory_bytes_ += transaction.queue.memory_bytes();
  return transaction;
}

OpenTransaction& OpenTransactions::restore(TransactionFacts facts, ChangeQueue queue) {
  unused_.push_back(std::make_unique<OpenTransaction>(OpenTransaction{{}, std::move(queue)}));
  OpenTransaction& transaction = begin(facts.xid, facts.first_lsn, facts.began);
  static_cast<TransactionFacts&>(transaction) = std::move(facts);
  for (std::size_t index = 0; index < transaction.subtransactions.size(); ++index) {
    members_[transaction.subtransactions[index].xid] = {&transaction, index};
  }
  return transaction;
}

void OpenTransactions::link(OpenTransaction& top, Xid subtransaction) {
  if (!members_.try_emplace(subtransaction, Member{&top, top.subtransactions.size()}).second) return;
  top.subtransactions.push_back({subtransaction, top.queue.size(), top.items});
}

void OpenTransactions::cut_queue(OpenTransaction& transaction, std::uint64_t size) {
  memory_bytes_ -= transaction.queue.memory_bytes();
  transaction.queue.truncate(size);
  transaction.queue.give_back_room(spill_);
  memory_bytes_ += transaction.queue.memory_bytes();
  transaction.forced_bytes = std::min(transaction.forced_bytes, size);
}

void OpenTransactions::drop_entries(OpenTransaction& transaction) {
  cut_queue(transaction, 0);
  transaction.items = 0;
  for (Subtransaction& subtransaction : transaction.subtransactions)
    subtransaction.queue_size = subtransaction.items = 0;
}

void OpenTransactions::abort(Xid xid) {
  const auto found = members_.find(xid);
  if (found == members_.end()) return;
  const Member member = found->second;
  if (member.subtransaction == kTopLevel) {
    remove(*member.transaction);
  } else {
    roll_back(*member.transaction, member.subtransaction);
  }
}

void OpenTransactions::roll_back(OpenTransaction& transaction, std::size_t subtransaction) {
  std::vector<Subtransaction>& all = transaction.subtransactions;
  cut_queue(transaction, all[subtransaction].queue_size);
  transaction.items = all[subtransaction].items;
  for (; all.size() > subtransaction; all.pop_back()) members_.erase(all.back().xid);
}

void OpenTransactions::remove(OpenTransaction& transaction) {
  for (const Subtransaction& subtransaction : transaction.subtransactions) members_.erase(subtransaction.xid);
  members_.erase(transaction.xid);
  latest_xid_ = Xid::kNone;
  latest_ = nullptr;
  memory_bytes_ -= transaction.queue.memory_bytes();
  transaction.queue.clear();
  const auto found = transactions_.find(transaction.xid);
  if (unused_.size() < kMostUnused) unused_.push_back(std::move(found->second));
  transactions_.erase(found);
}

bool OpenTransactions::has_room_on_disk(const OpenTransaction& transaction) const {
  return spill_.bytes_referenced() + transaction.queue.memory_bytes() <= limits_.disk_bytes.value_or(UINT64_MAX);
}

void OpenTransactions::spill(OpenTransaction& transaction) {
  before_spill_();
  memory_bytes_ -= transaction.queue.memory_bytes();
  transaction.queue.spill(spill_);
  ++spills_;
}

void OpenTransactions::spill_if_allowed(OpenTransaction& transaction) {
  if (!has_room_on_disk(transaction)) return;
  spill(transaction);
  spill_.close();
}

// Frees a quarter of the budget at a time, so that the sort is rare however many transactions are open.
void OpenTransactions::spill_largest() {
  std::vector<OpenTransaction*> all = oldest_first();
  std::ranges::stable_sort(all, std::greater{}, [](const OpenTransaction* open) { return open->queue.memory_bytes(); });
  for (OpenTransaction* transaction : all) {
    if (memory_bytes_ <= own_limit_ / 4 * 3) break;
    if (limits_.disk_bytes && !has_room_on_disk(*transaction)) {
      throw Error{
          Code::kCacheFull,
          fmt::format("open transactions need more than the {} bytes that CACHEDIRECTORY {} is limited to; the "
                      "largest in memory is {}",
                      *limits_.disk_bytes, spill_.folder().string(), static_cast<std::uint32_t>(transaction->xid)),
          "Raise or remove that limit and start the extract again."};
    }
    spill(*transaction);
  }
  spill_.close();
}

std::vector<OpenTransaction*> OpenTransactions::oldest_first() const {
  std::vector<OpenTransaction*> all;
  all.reserve(transactions_.size());
  for (const auto& [xid, transaction] : transactions_) all.push_back(transaction.get());
  std::ranges::sort(all, {}, [](const OpenTransaction* open) { return open->first_lsn; });
  return all;
}

CacheStatistics OpenTransactions::statistics() const {
  CacheStatistics statistics{.memory_bytes = memory_bytes_,
                             .peak_memory_bytes = peak_memory_bytes_,
                             .spill_bytes = spill_.bytes_referenced(),
                             .spills = spills_};
  for (const auto& [xid, transaction] : transactions_) {
    if (transaction->is_pending()) ++statistics.transactions;
    if (transaction->queue.has_spilled()) ++statistics.spilled_transactions;
  }
  return statistics;
}

}  // namespace redogate::extract
