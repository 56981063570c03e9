#include "replicat/targets/postgres/short_tries.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <algorithm>
#include <thread>

#include "common/postgres/wait_watch.h"
#include "replicat/targets/interface/refusal.h"

namespace redogate::replicat {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kShortTry{250};
constexpr milliseconds kLongestTry{8000};
constexpr milliseconds kBetweenTries{500};
constexpr int kTriesPerDeadlockCheck = 8;

constexpr const char* kStandingQuery = R"(
  SELECT EXISTS (SELECT FROM pg_catalog.pg_locks
                 WHERE NOT granted AND pg_catalog.pg_backend_pid() = ANY (pg_catalog.pg_blocking_pids(pid))),
         (1000 * extract(epoch FROM pg_catalog.current_setting('deadlock_timeout')::interval))::bigint,
         (1000 * extract(epoch FROM pg_catalog.clock_timestamp() - pg_catalog.now()))::bigint)";

class TryLengths {
 public:
  // It outlasts a connection, since giving way ends that.
  static TryLengths& of_this_wait() {
    thread_local TryLengths lengths;
    if (steady_clock() - lengths.last_failure_ > 2 * kLongestTry) lengths = {};
    return lengths;
  }

  milliseconds after_failure(const std::vector<std::string>& holders, milliseconds needed_now_and_then) {
    last_failure_ = steady_clock();
    milliseconds next = kShortTry;
    if (!holders.empty() && std::ranges::find_first_of(holders, earlier_holders_) == holders.end()) {
      if (!earlier_holders_.empty()) next = longer_ = std::min(2 * longer_, kLongestTry);
      earlier_holders_ = holders;
    }
    return ++failures_ % kTriesPerDeadlockCheck == 4 ? std::max(next, needed_now_and_then) : next;
  }

 private:
  Instant last_failure_{};
  int failures_ = 0;
  std::vector<std::string> earlier_holders_;
  milliseconds longer_ = kShortTry;
};

// False if a lock was not to be had. A failure of the transaction ends the savepoint and the setting too.
bool try_once(postgres::Connection& connection, milliseconds length, const std::function<void()>& work) {
  const auto end_try = [&] {
    if (PQtransactionStatus(connection.native()) == PQTRANS_INTRANS)
      connection.execute("RELEASE lock_try; SET LOCAL lock_timeout = 0");
  };
  connection.execute(fmt::format("SAVEPOINT lock_try; SET LOCAL lock_timeout = {}", length.count()));
  try {
    work();
  } catch (const Refusal&) {
    end_try();
    throw;
  } catch (const postgres::SqlError& error) {
    if (error.sqlstate() == postgres::kLockNotAvailable) {
      connection.execute("ROLLBACK TO lock_try; RELEASE lock_try");
      return false;
    }
    end_try();
    throw;
  }
  end_try();
  return true;
}

}  // namespace

void run_in_short_tries(postgres::Connection& connection, const Signal* stop, const std::function<void()>& work) {
  if (PQtransactionStatus(connection.native()) != PQTRANS_INTRANS) return work();
  const Instant began = steady_clock();
  if (try_once(connection, kShortTry, work)) return;

  postgres::WaitWatch watch{connection};
  connection.watch_closely(&watch);
  const std::unique_ptr<postgres::Connection, void (*)(postgres::Connection*)> until_the_end{
      &connection, [](postgres::Connection* watched) { watched->watch_closely(nullptr); }};
  TryLengths& lengths = TryLengths::of_this_wait();
  for (bool was_watched = false;; was_watched = true) {
    watch.note_lock_timeout();
    const postgres::WaitWatch::Lock& lock = watch.last_lock();
    const postgres::Result standing = connection.query_often(kStandingQuery);
    const bool holds_up_others = standing.boolean(0, 0);
    const bool needs_check =
        lock.is_held_by_vacuum || (was_watched && lock.holders.empty()) || (holds_up_others && stop == nullptr);
    const milliseconds length =
        lengths.after_failure(lock.holders, needs_check ? milliseconds{standing.integer(0, 1)} + kShortTry : kShortTry);
    // The work so far is thrown away only once the wait has cost as much.
    const bool is_worth_it = 2 * (steady_clock() - began) >= milliseconds{standing.integer(0, 2)};
    if (holds_up_others && stop != nullptr && was_watched && length == kShortTry && is_worth_it)
      throw Error{Code::kTargetBusy, lock.text + ". The transaction gives way to those who wait for its own locks", ""};
    const milliseconds pause = holds_up_others && !was_watched ? milliseconds{} : kBetweenTries;
    if (stop == nullptr) std::this_thread::sleep_for(pause);
    if (stop != nullptr && stop->wait_for(pause)) throw StopRequested{};
    if (try_once(connection, length, work)) break;
  }
  lengths = {};
}

}  // namespace redogate::replicat
