#include "extract/sources/postgres_wal/capture/decode_pool.h"

#include <algorithm>
#include "common/base/background.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kMostWorkers = 4;  // One thread reads the log, and cannot keep more of them busy.
constexpr std::size_t kJobsWaitingForWorker = 2;
constexpr std::size_t kMostOpenJobs = 8;
constexpr std::size_t kMostSpareJobs = 4;
constexpr std::size_t kFilesRemembered = 2039;  // A prime, since tables take their numbers in regular strides.
constexpr std::size_t kReusedJobBytes = 2 * kMiB;

struct Abandoned {};  // An earlier job has failed, or the pool is ending.

}  // namespace

struct DecodePool::Job {
  // Small and plain, since each line of it goes from one core's cache to another's.
  struct Commit {
    Csn csn;
    std::uint64_t xid;
    Timestamp commit_time;
    Timestamp server_started;
    std::uint32_t entries_end;
    std::uint32_t sequences_end;

    void describe(Transaction& transaction) const {
      std::tie(transaction.csn, transaction.xid, transaction.commit_time, transaction.server_started) =
          std::tie(csn, xid, commit_time, server_started);
    }
  };
  struct KeptRow {
    Operation operation;
    const Relation* relation;
    std::size_t old_bytes;
    std::size_t new_bytes;
  };

  std::size_t bytes() const { return entries.size() + commits.size() * sizeof(Commit); }
  void clear() {
    entries.reset(kReusedJobBytes);
    commits.clear();
    sequences.clear();
    rows_ends.clear();
    written = sequences_written = 0;
    has_turn = is_done = false;
  }

  ByteBuffer entries;
  std::vector<Commit> commits;
  std::vector<SequenceValue> sequences;

  std::vector<std::size_t> rows_ends;  // One for each commit that is decoded.
  std::size_t written = 0;             // Of the commits.
  std::size_t sequences_written = 0;
  Transaction in_output;  // The first that is not written.
  std::vector<KeptRow> rows;
  ByteBuffer images;

  std::atomic<bool> has_turn = false;
  bool is_done = false;
  bool is_writing = false;  // If a failure leaves this set, the output is in no state to take more.
  std::exception_ptr failure;
};

struct DecodePool::Decoder {
  const Relation& relation_in(FileId file, const Relations& relations) {
    auto& [known_file, relation] = known[filenode_of(file) % kFilesRemembered];
    if (known_file != file || relation == nullptr) {
      known_file = file;
      relation = relations.known_in_file(file);
    }
    return *relation;
  }

  RowPlayer player{};
  std::vector<std::pair<FileId, const Relation*>> known{kFilesRemembered};
  std::uint64_t version = 0;  // Of the dictionary, for those.
};

DecodePool::Limits decode_limits_for(std::uint64_t cache_bytes) {
  DecodePool::Limits limits{.workers = std::min(usable_cores() - 1, kMostWorkers)};
  limits.waiting_bytes = std::min(limits.waiting_bytes, cache_bytes / 4);
  limits.kept_bytes = limits.waiting_bytes / kMostOpenJobs;
  return limits;
}

DecodePool::DecodePool(FileSystem& files, const Relations& relations, TransactionOutput& output, Limits limits)
    : files_{files},
      relations_{relations},
      output_{output},
      limits_{limits},
      filling_{std::make_unique<Job>()},
      own_decoder_{std::make_unique<Decoder>()} {}

DecodePool::~DecodePool() {
  {
    const Lock lock{mutex_};
    is_ending_ = true;
  }
  job_waits_.notify_all();
  turn_moved_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void DecodePool::add(const Transaction& transaction, const ChangeQueue& queue, std::vector<SequenceValue> sequences) {
  has_work_ = true;
  ByteBuffer& entries = filling_->entries;
  queue.read(files_, [&](Bytes some) { entries.append(some); });
  std::ranges::move(sequences, std::back_inserter(filling_->sequences));
  filling_->commits.push_back({transaction.csn, transaction.xid, transaction.commit_time, transaction.server_started,
                               static_cast<std::uint32_t>(entries.size()),
                               static_cast<std::uint32_t>(filling_->sequences.size())});
  if (filling_->bytes() < limits_.job_bytes) return;

  Lock lock{mutex_};
  submit(lock);
  if (workers_.size() < limits_.workers) workers_.emplace_back([this] { work(); });
  job_waits_.notify_one();
  if (waiting_.size() > kJobsWaitingForWorker * workers_.size()) help(lock);
  while (!failure_ && (open_bytes_ > limits_.waiting_bytes / 2 || open_.size() > kMostOpenJobs)) help(lock);
  if (failure_) std::rethrow_exception(failure_);
}

void DecodePool::drain() {
  if (!has_work_) return;
  Lock lock{mutex_};
  if (!filling_->commits.empty()) submit(lock);
  while (!failure_ && !open_.empty()) help(lock);
  if (failure_) std::rethrow_exception(failure_);
  has_work_ = false;
}

void DecodePool::submit(Lock& /*lock*/) {
  if (spare_.empty()) spare_.push_back(std::make_unique<Job>());
  Job& job = *open_.emplace_back(std::exchange(filling_, std::move(spare_.back())));
  spare_.pop_back();
  job.has_turn = open_.size() == 1;
  open_bytes_ += job.bytes();
  waiting_.push_back(&job);
}

// The newest job, so that the workers go on with those that can be written at once.
void DecodePool::help(Lock& lock) {
  if (waiting_.empty()) return turn_moved_.wait(lock);
  Job& job = *waiting_.back();
  waiting_.pop_back();
  run(job, *own_decoder_, lock);
}

void DecodePool::work() {
  acts_for_work_loop = true;  // It touches files only while it has the turn.
  Decoder decoder;
  for (Lock lock{mutex_};;) {
    job_waits_.wait(lock, [&] { return is_ending_ || !waiting_.empty(); });
    if (is_ending_ || failure_) return;
    Job& job = *waiting_.front();
    waiting_.pop_front();
    run(job, decoder, lock);
  }
}

void DecodePool::run(Job& job, Decoder& decoder, Lock& lock) {
  lock.unlock();
  try {
    decode(job, decoder);
  } catch (...) {
    job.failure = std::current_exception();
    decoder = {};
  }
  lock.lock();
  job.is_done = true;
  if (!job.has_turn) return;
  while (!failure_ && !open_.empty() && open_.front()->is_done) finish_oldest(lock);
}

void DecodePool::decode(Job& job, Decoder& decoder) {
  if (decoder.version != relations_.version()) decoder = {.version = relations_.version()};
  std::size_t start = 0;
  Transaction transaction;
  job.commits.front().describe(job.in_output);
  for (const Job::Commit& commit : job.commits) {
    commit.describe(transaction);
    const Bytes entries = job.entries.view().substr(start, commit.entries_end - start);
    const auto take_row = [&](const DecodedRow& row) { take(job, row); };
    for (ByteReader reader{entries}; !reader.done();) {
      const Entry entry = read_entry(reader);
      if (decoder.player.may_have_huge_row()) await_turn(job);  // So that one thread at most holds such a row.
      decoder.player.play(transaction, entry, decoder.relation_in(entry.file, relations_), take_row);
    }
    if (decoder.player.may_have_huge_row()) await_turn(job);
    decoder.player.finish_delete(transaction, take_row);
    decoder.player.end_transaction();
    start = commit.entries_end;
    job.rows_ends.push_back(job.rows.size());
  }
}

inline void DecodePool::take(Job& job, const DecodedRow& row) {
  if (!job.has_turn.load(std::memory_order_acquire)) {
    const std::size_t kept = job.images.size() + job.rows.size() * sizeof(Job::KeptRow);
    if (kept + row.old_image.size() + row.new_image.size() <= limits_.kept_bytes) {
      job.rows.push_back({row.operation, row.relation, row.old_image.size(), row.new_image.size()});
      job.images.append(row.old_image);
      return job.images.append(row.new_image);
    }
    await_turn(job);
  }
  if (job.written < job.rows_ends.size() || !job.rows.empty()) write_kept(job);
  job.is_writing = true;
  output_.write(job.in_output, row);
  job.is_writing = false;
}

void DecodePool::await_turn(Job& job) {
  Lock lock{mutex_};
  turn_moved_.wait(lock, [&] { return job.has_turn || failure_ || is_ending_; });
  if (!job.has_turn) throw Abandoned{};
}

// The transactions that are decoded, and the beginning of the next.
void DecodePool::write_kept(Job& job) {
  job.is_writing = true;
  ByteReader images{job.images.view()};
  std::size_t next = 0;
  const auto write_rows = [&](std::size_t end) {
    for (; next < end; ++next) {
      const Job::KeptRow& row = job.rows[next];
      const Bytes old_image = images.take(row.old_bytes, "an old row");
      output_.write(job.in_output, {row.operation, row.relation, old_image, images.take(row.new_bytes, "a new row")});
    }
  };
  while (job.written < job.rows_ends.size()) {
    write_rows(job.rows_ends[job.written]);
    for (; job.sequences_written < job.commits[job.written].sequences_end; ++job.sequences_written)
      output_.write(job.in_output, job.sequences[job.sequences_written]);
    output_.commit();
    if (++job.written < job.commits.size()) job.commits[job.written].describe(job.in_output);
  }
  write_rows(job.rows.size());
  job.rows.clear();
  job.images.clear();
  job.is_writing = false;
}

// A failed job stays the oldest, so no later one gets the turn.
void DecodePool::finish_oldest(Lock& lock) {
  Job& job = *open_.front();
  lock.unlock();
  try {
    if (!job.is_writing) write_kept(job);
  } catch (...) {
    job.failure = std::current_exception();
  }
  lock.lock();
  failure_ = job.failure;
  if (!failure_) {
    open_bytes_ -= job.bytes();
    job.clear();
    if (spare_.size() < kMostSpareJobs) spare_.push_back(std::move(open_.front()));
    open_.pop_front();
    if (!open_.empty()) open_.front()->has_turn = true;
  }
  turn_moved_.notify_all();
}

}  // namespace redogate::extract
