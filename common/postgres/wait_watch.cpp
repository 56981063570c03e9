#include "common/postgres/wait_watch.h"

#include <fmt/core.h>

#include <utility>

#include "common/base/tcp_watch.h"
#include "common/base/text.h"

namespace redogate::postgres {
namespace {

constexpr std::size_t kMostHoldersNamed = 3;

constexpr const char* kSessionQuery = R"(
  SELECT extract(epoch FROM pg_postmaster_start_time()), pg_is_in_recovery(), a.pid IS NOT NULL, state, wait_event_type,
         wait_event, concat(state_change, query_start, bytes_processed)
  FROM (SELECT) one LEFT JOIN pg_stat_activity a ON a.pid = $1 LEFT JOIN pg_stat_progress_copy c ON c.pid = a.pid)";

// Of the process `holder`, whose row of pg_stat_activity is `a`. Its statement is left out, as that may quote rows.
constexpr const char* kWho = R"(
  CASE WHEN coalesce(holder, 0) = 0 THEN 'a prepared transaction'
       ELSE format('process %s (%s)', holder, concat_ws(', ', coalesce(a.usename::text, a.backend_type, 'of the server'),
                                                        nullif(a.application_name, ''), a.state)) END)";

// A row for each process in the way, and for those that they wait for. Who waits for a row locks its tuple first.
constexpr const char* kHoldersQuery = R"(
  WITH RECURSIVE locks AS MATERIALIZED (SELECT * FROM pg_locks),
  chain (holder, depth) AS (SELECT unnest(pg_blocking_pids($1)), 1
                            UNION SELECT unnest(pg_blocking_pids(holder)), depth + 1 FROM chain WHERE depth < 3)
  SELECT (SELECT CASE WHEN locktype = 'relation' THEN relation::regclass::text
                      WHEN locktype = 'tuple' THEN 'a row of ' || relation::regclass::text
                      WHEN locktype IN ('transactionid', 'spectoken') THEN 'a row'
                      WHEN locktype = 'advisory' THEN 'an advisory key' ELSE 'an object' END
          FROM locks WHERE pid = $1 AND (NOT granted OR locktype = 'tuple') ORDER BY locktype <> 'tuple' LIMIT 1),
         {}, depth = 1, (SELECT concat(holder, ' ', min(virtualtransaction)) FROM locks WHERE pid = holder),
         holder <> 0 AND a.usename IS NULL
  FROM (SELECT holder, min(depth) depth FROM chain WHERE holder <> $1 GROUP BY holder) nearest
       LEFT JOIN pg_stat_activity a ON a.pid = holder
  ORDER BY depth, holder)";

constexpr const char* kExclusiveLocksQuery = R"(
  SET LOCAL lock_timeout = '50ms';
  SELECT format('%s is locked by %s', relation::regclass, {})
  FROM (SELECT pid holder, * FROM pg_locks) l JOIN pg_class c ON c.oid = relation
       LEFT JOIN pg_stat_activity a ON a.pid = holder
  WHERE mode = 'AccessExclusiveLock' AND locktype = 'relation' AND relpersistence <> 't' AND relkind NOT IN ('i', 't')
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  ORDER BY relation <> ALL ('{{{}}}'::oid[]), NOT granted, relation LIMIT {})";

std::string list_of_holders(std::vector<std::string> all) {
  const std::size_t count = all.size();
  if (count <= kMostHoldersNamed) return join(all, " and ");
  all.resize(kMostHoldersNamed);
  return fmt::format("{} and {} more", join(all, ", "), count - kMostHoldersNamed);
}

}  // namespace

WaitWatch::WaitWatch(const Connection& watched)
    : watched_{watched}, lock_{fmt::format("another session holds a lock in {}", watched.description())} {}

void WaitWatch::connect() {
  if ((side_ && side_->is_open()) || steady_clock() < next_connection_) return;
  // A login that has a default role sees its own sessions only as itself.
  side_.emplace(watched_.native()).ask("SET role = none", {});
  next_connection_ = steady_clock() + std::chrono::seconds{5};
}

Result WaitWatch::ask(const char* question) {
  return side_ ? side_->ask(question, {std::to_string(watched_.session().process)}) : Result{};
}

std::optional<std::string> WaitWatch::look() {
  const std::string process = fmt::format("process {} of {}", watched_.session().process, watched_.description());
  if (!side_) hold_up_.say(HoldUp::Kind::kUnanswered, process + " has not answered");
  connect();
  const Result found = ask(kSessionQuery);
  const bool is_same_server = found.rows() == 1 && found.value(0, 0) == watched_.session().server_started;
  // It takes two looks, since the session's last words may be on their way.
  const bool is_gone = found.rows() == 1 && (is_same_server ? !found.boolean(0, 2) : !found.boolean(0, 1));
  if (std::exchange(was_gone_, is_gone) && is_gone) return "the server there no longer has the session";

  const Bytes waits_for = is_same_server ? found.value(0, 4) : "";
  const std::string mark = waits_for == "Client" ? found.text(0, 6) : "";
  if (std::exchange(idle_mark_, mark) != mark || mark.empty()) idle_since_ = steady_clock();
  if (steady_clock() - idle_since_ >= kLongestDeadLink)
    return fmt::format("each end has been waiting for the other for {} seconds", kLongestDeadLink.count());

  if (waits_for == "Lock") {
    look_at_lock();
    hold_up_.say(HoldUp::Kind::kBlocked, lock_.text);
  } else if (is_same_server && found.value(0, 5) == "SyncRep") {
    hold_up_.say(HoldUp::Kind::kBlocked, process + " waits for a synchronous standby to confirm a commit");
  } else if (is_same_server && found.value(0, 3) == "active" && waits_for != "Client") {
    hold_up_.say(HoldUp::Kind::kAtWork, process + " is running a long statement");
  } else {
    hold_up_.say(HoldUp::Kind::kUnanswered, process + " has not answered");
  }
  return std::nullopt;
}

void WaitWatch::look_at_lock() {
  static const std::string query = fmt::format(fmt::runtime(kHoldersQuery), kWho);
  const Result found = ask(query.c_str());
  if (found.rows() == 0 || found.is_null(0, 0)) return;  // It has just been granted, or has timed out.
  std::vector<std::string> nearest;
  std::vector<std::string> behind;
  lock_ = {};
  for (int row = 0; row < found.rows(); ++row) {
    (found.boolean(row, 2) ? nearest : behind).push_back(found.text(row, 1));
    if (!found.boolean(row, 2)) continue;
    lock_.holders.push_back(found.text(row, 3));
    lock_.is_held_by_vacuum |= found.boolean(row, 4);
  }
  lock_.text = printable(fmt::format("a lock on {}, in {}, is held by {}{}", found.value(0, 0), watched_.description(),
                                     list_of_holders(nearest),
                                     behind.empty() ? "" : ", itself waiting for " + list_of_holders(behind)));
}

void WaitWatch::note_lock_timeout() {
  hold_up_.say(HoldUp::Kind::kBlocked, lock_.text);
  connect();
}

std::string describe_exclusive_locks(Connection& connection, const std::vector<std::uint32_t>& likeliest) {
  std::vector<std::string> ids;
  ids.reserve(likeliest.size());
  for (const std::uint32_t id : likeliest) ids.push_back(std::to_string(id));
  try {
    const Result found =
        connection.execute(fmt::format(fmt::runtime(kExclusiveLocksQuery), kWho, join(ids, ","), kMostHoldersNamed));
    std::vector<std::string> locks;
    locks.reserve(kMostHoldersNamed);
    for (int row = 0; row < found.rows(); ++row) locks.push_back(found.text(row, 0));
    return printable(join(locks, "; "));
  } catch (const Error&) {
    return "";
  }
}

}  // namespace redogate::postgres
