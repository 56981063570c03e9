#include "extract/sources/postgres_wal/setup/standby_snapshot.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "common/base/text.h"
#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/postgres_wal/wal/page_header.h"

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

// All in one round trip, so that little can commit between the two looks. The first leaves what it saw in settings of
// the session: the xids that were open, and where the snapshot ended.
constexpr const char* kTwoLooks = R"(
  BEGIN;
  SELECT set_config('redogate.xmax', pg_snapshot_xmax(pg_current_snapshot())::text, false),
         set_config('redogate.open', ARRAY(
           SELECT x FROM (SELECT unnest('{{{0}}}'::int8[]) UNION ALL
                          SELECT generate_series(greatest({1}, pg_snapshot_xmin(s)::text::int8), pg_snapshot_xmax(s)::text::int8 - 1)
                          FROM pg_current_snapshot() s) c (x)
           WHERE pg_xact_status(x::text::xid8) = 'in progress')::text, false);
  COMMIT;
  BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL search_path = pg_catalog, public;
  SELECT pg_snapshot_xmin(s), pg_snapshot_xmax(s), current_setting('redogate.xmax'), x, pg_xact_status(x::text::xid8)
  FROM pg_current_snapshot() s LEFT JOIN LATERAL (
    SELECT unnest(current_setting('redogate.open')::int8[]) UNION ALL
    SELECT generate_series(current_setting('redogate.xmax')::int8, pg_snapshot_xmax(s)::text::int8 - 1)) c (x) ON true)";

// Whether the startup process is known to be between two records, or waiting before it does anything of one.
constexpr const char* kReplayRestsQuery = R"(
  SELECT pg_is_in_recovery(), CASE WHEN pg_is_in_recovery() THEN
    (SELECT pg_last_wal_receive_lsn() FROM pg_stat_wal_receiver) = $1::pg_lsn OR pg_get_wal_replay_pause_state() = 'paused' OR
    EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'startup' AND
              (wait_event LIKE 'Recovery%' OR wait_event = 'RestoreCommand' OR wait_event_type IN ('Lock', 'BufferPin'))) END)";

Lsn ask_replay_position(postgres::Connection& connection) {
  return lsn_in(connection.query("SELECT pg_last_wal_replay_lsn()"), 0, 0);
}

}  // namespace

// A standby does not know which database a transaction is in. age() counts from the next xid that it will see.
void wait_for_older_transactions_at_standby(postgres::Connection& connection,
                                            const std::function<void(const std::string&)>& tell) {
  const std::int64_t next =
      connection.query("SELECT x::text::int8 + age(x::xid) FROM pg_snapshot_xmax(pg_current_snapshot()) x")
          .integer(0, 0);
  for (Instant next_word = steady_clock() + 1s;; std::this_thread::sleep_for(20ms)) {
    const std::int64_t oldest = connection.query("SELECT pg_snapshot_xmin(pg_current_snapshot())").integer(0, 0);
    if (oldest >= next) return;
    if (steady_clock() < next_word) continue;
    next_word = steady_clock() + 30s;
    tell(
        fmt::format("waiting for the transactions that were open on the primary before this command to end, in any "
                    "database: the oldest is {}",
                    oldest));
  }
}

Snapshot begin_snapshot_at_standby(postgres::Connection& connection) {
  for (Snapshot snapshot;; connection.execute("ROLLBACK")) {
    std::vector<std::string> open;
    open.reserve(snapshot.running.size());
    for (const std::uint64_t xid : snapshot.running) open.push_back(std::to_string(xid));
    const postgres::Result found =
        connection.execute(fmt::format(fmt::runtime(kTwoLooks), join(open, ","), snapshot.next_xid));
    const std::int64_t oldest = found.integer(0, 0);
    const std::int64_t next = found.integer(0, 1);
    snapshot = {static_cast<std::uint64_t>(next)};
    bool is_exact = true;
    for (int row = 0; row < found.rows() && !found.is_null(row, 3); ++row) {
      const std::int64_t xid = found.integer(row, 3);
      const bool has_ended_last = xid == next - 1 && next > found.integer(0, 2);
      if (xid == oldest || found.value(row, 4) == "in progress") {
        snapshot.running.push_back(static_cast<std::uint64_t>(xid));
      } else if (found.value(row, 4) == "committed" && xid > oldest && !has_ended_last) {
        is_exact = false;
      }
    }
    std::ranges::sort(snapshot.running);
    if (is_exact) return snapshot;
  }
}

// A commit is visible a moment before the replay position passes it.
std::optional<Lsn> position_after_replayed_commits(postgres::Connection& connection) {
  const Lsn first = ask_replay_position(connection);
  for (const Instant deadline = steady_clock() + 2s; steady_clock() < deadline; std::this_thread::sleep_for(2ms)) {
    const postgres::Result rests = connection.query(kReplayRestsQuery, {to_string(first)});
    if (!rests.boolean(0, 0)) return std::nullopt;
    if (const Lsn now = ask_replay_position(connection); now > first || rests.boolean(0, 1)) return now;
  }
  return successor(first + page_header::kLongBytes);  // Past the start of the next record, whenever that comes.
}

}  // namespace redogate::extract
