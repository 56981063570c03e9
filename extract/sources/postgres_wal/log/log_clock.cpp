#include "extract/sources/postgres_wal/log/log_clock.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/daemon/log.h"

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeBetweenClockReadings = 10s;
constexpr Duration kTimeBetweenStandbyReadings = 400ms;
constexpr Duration kTrustInUnknownSender = 2min;  // After the last commit.
constexpr std::size_t kMostProofsAwaited = 4096;

// A receiver that has had no message yet has its own start for both times.
constexpr const char* kClockQuery = R"(
  SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8, pg_is_in_recovery(), latest_end_lsn,
         (extract(epoch FROM clock_timestamp() - last_msg_receipt_time) * 1000000)::int8,
         (extract(epoch FROM last_msg_send_time - last_msg_receipt_time) * 1000000)::int8,
         pg_has_role('pg_read_all_stats', 'USAGE'), quote_ident(current_user),
         CASE WHEN conninfo !~ 'target_session_attrs=(primary|read-write)' THEN (extract(epoch FROM
           last_msg_send_time - coalesce(pg_last_xact_replay_timestamp(), pg_postmaster_start_time())) * 1000000)::int8
         ELSE 0 END,
         latest_end_lsn <= pg_last_wal_replay_lsn()
  FROM (SELECT) one LEFT JOIN pg_stat_wal_receiver ON last_msg_send_time <> last_msg_receipt_time)";

}  // namespace

void LogClock::note_end(Lsn end, Timestamp asked_at) {
  const bool is_new_connection = asked_on_connection_ != server_.connections_made();
  if (is_new_connection) awaited_.clear();  // Another server may have other records at those LSNs.
  const bool was_standby = is_standby_ && !is_new_connection;
  if (is_new_connection) {
    // A commit with synchronous_commit = off is flushed within three rounds of the WAL writer.
    flush_delay_ =
        3 * std::chrono::milliseconds{
                server_.ask("SELECT setting FROM pg_settings WHERE name = 'wal_writer_delay'").integer(0, 0)};
  }
  if (is_new_connection || steady_clock() >= next_question_) ask_server();
  if (!is_standby_ && !was_standby) expect({end, server_.has_unflushed_log() ? asked_at - flush_delay_ : asked_at});
}

// Each time that the answer takes counts as lag, never against it.
void LogClock::ask_server() {
  const Timestamp before = wall_clock();
  const postgres::Result found = server_.ask(kClockQuery);
  asked_on_connection_ = server_.connections_made();
  is_standby_ = found.boolean(0, 1);
  next_question_ = steady_clock() + (is_standby_ ? kTimeBetweenStandbyReadings : kTimeBetweenClockReadings);
  Duration ahead = Timestamp{Duration{found.integer(0, 0)}} - before;
  doubts_sender_ = false;
  if (is_standby_ && !found.is_null(0, 2)) {
    ahead += Duration{found.integer(0, 4)};  // Commit times are by the primary's clock.
    const Duration doubted = std::max(Duration{found.integer(0, 7)} - kTrustInUnknownSender, Duration{});
    doubts_sender_ = doubted > Duration{} && found.boolean(0, 8);
    expect({lsn_in(found, 0, 2), before - std::max(Duration{found.integer(0, 3)}, Duration{}) - doubted});
  }
  source_ahead_ = ahead;
  const bool is_hidden = is_standby_ && !found.boolean(0, 5);
  if ((!is_hidden && !doubts_sender_) || std::exchange(has_warned_, true)) return;
  log_warning(
      Code::kHeartbeat,
      is_hidden
          ? fmt::format("role {0} may not see how far the standby is behind its primary, so the lag grows while "
                        "nothing commits. Next step: on the primary, run GRANT pg_read_all_stats TO {0};",
                        found.text(0, 6))
          : fmt::format("the standby has had no commit for {}, and may stream from another standby that is cut off, so "
                        "the lag grows. Next step: if it streams from the primary, add target_session_attrs=primary to "
                        "its primary_conninfo; otherwise look at the links above it.",
                        format_duration(kTrustInUnknownSender)));
}

void LogClock::expect(Proof proof) {
  while (!awaited_.empty() && (awaited_.back().end >= proof.end || awaited_.size() >= kMostProofsAwaited))
    awaited_.pop_back();
  awaited_.push_back(proof);
}

void LogClock::note_read(Lsn through) {
  for (; !awaited_.empty() && awaited_.front().end <= through; awaited_.pop_front()) proven_ = awaited_.front().time;
}

std::optional<Source::Completeness> LogClock::completeness(Timestamp log_time, bool is_live) {
  const Timestamp now = wall_clock();
  // An archive tells of the source's clock only by a commit that seems yet to come.
  if (!is_live) source_ahead_ = std::max(source_ahead_.value_or(Duration{}), log_time - now);
  if (!source_ahead_) return std::nullopt;
  Timestamp until{};
  // A time to come is from before a clock was set back, and proves nothing.
  for (const Timestamp time : {proven_, log_time - std::max(*source_ahead_, Duration{})}) {
    if (time <= now) until = std::max(until, time);
  }
  if (until == Timestamp{}) return std::nullopt;
  return Source::Completeness{until, *source_ahead_};
}

}  // namespace redogate::extract
