// Decodes committed transactions on worker threads while the log is read on, and writes them in commit order.
//
// How. Transactions that only change rows are copied, many to a job. Any thread may decode any job, the reading thread
// too when the workers are behind. The oldest job has the turn, and only its thread uses the output. Another job keeps
// its rows until it gets the turn, and waits for that if they grow large.
//
// Why the result is that of one thread. A job gets the turn only when all before it are written, and an error counts
// only at its turn, after the transactions before it. Decoding needs nothing but the Relations, which stand still
// unless the dictionary changes, and whoever changes that, or writes to the output, calls drain() first. So does the
// source before it returns to the extract's loop, or spills: no checkpoint or flush ever meets a job, and only the
// thread that has the turn can answer a request meanwhile.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <thread>

#include "extract/sources/postgres_wal/capture/transaction_output.h"

namespace redogate::extract {

class DecodePool {
 public:
  struct Limits {
    std::size_t workers = 0;
    std::size_t waiting_bytes = 16 * kMiB;  // Of the entries in all jobs.
    std::size_t job_bytes = 192 * kKiB;     // A job takes transactions until it has this much.
    std::size_t kept_bytes = 2 * kMiB;      // Of the rows of a job that lacks the turn.
  };

  DecodePool(FileSystem& files, const Relations& relations, TransactionOutput& output, Limits limits);
  DecodePool(const DecodePool&) = delete;
  ~DecodePool();

  bool has_room_for(const ChangeQueue& queue) const { return queue.size() <= limits_.waiting_bytes / 2; }
  // For a transaction with no tag, and only entries of files that Relations::known_in_file() has.
  // Both throw what a job has thrown, ever after.
  void add(const Transaction& transaction, const ChangeQueue& queue, std::vector<SequenceValue> sequences);
  void drain();

 private:
  using Lock = std::unique_lock<std::mutex>;
  struct Job;
  struct Decoder;

  void submit(Lock& lock);
  void work();
  void help(Lock& lock);
  void run(Job& job, Decoder& decoder, Lock& lock);
  void decode(Job& job, Decoder& decoder);
  void take(Job& job, const DecodedRow& row);
  void await_turn(Job& job);
  void write_kept(Job& job);
  void finish_oldest(Lock& lock);

  FileSystem& files_;
  const Relations& relations_;
  TransactionOutput& output_;
  const Limits limits_;
  std::unique_ptr<Job> filling_;
  std::unique_ptr<Decoder> own_decoder_;
  bool has_work_ = false;  // Since the last drain.

  std::mutex mutex_;
  std::condition_variable job_waits_;
  std::condition_variable turn_moved_;
  std::deque<std::unique_ptr<Job>> open_;  // In commit order.
  std::deque<Job*> waiting_;               // For a thread.
  std::vector<std::unique_ptr<Job>> spare_;
  std::size_t open_bytes_ = 0;
  std::exception_ptr failure_;
  bool is_ending_ = false;
  std::vector<std::thread> workers_;
};

DecodePool::Limits decode_limits_for(std::uint64_t cache_bytes);  // On this machine.

}  // namespace redogate::extract
