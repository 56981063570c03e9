#include "extract/sources/postgres_wal/log/synchronous_standbys.h"

#include <fmt/core.h>

#include <algorithm>

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestPause = 250us;
constexpr Duration kLongestPauseBetweenLooks = 100ms;
constexpr Duration kPatience = 2s;

// The setting is "[FIRST|ANY] n (names)", or names alone, which ask for one. A role that may not see the senders gets
// a row of nulls for each.
constexpr const char* kConfirmedQuery = R"(
  SELECT (array_agg(flush_lsn ORDER BY flush_lsn DESC)
            FILTER (WHERE sync_state IN ('sync', 'quorum') AND flush_lsn IS NOT NULL))
         [coalesce(substring(lower($1), '^[[:space:]]*(?:first|any)?[[:space:]]*([0-9]+)[[:space:]]*[(]')::int, 1)],
         bool_or(state IS NULL), quote_ident(current_user)
  FROM pg_stat_get_wal_senders())";

}  // namespace

Lsn SynchronousStandbys::confirmed_part(Lsn flushed) {
  // Another connection may be to another server, where the same LSNs hold other records.
  if (confirmed_on_connection_ != server_.connections_made()) confirmed_ = {};
  confirmed_on_connection_ = server_.connections_made();
  const Lsn before = confirmed_;
  if (server_.standby_names().empty()) {
    confirmed_ = flushed;
  } else {
    const postgres::Result found = server_.ask(kConfirmedQuery, {server_.standby_names()});
    if (found.boolean(0, 1)) throw standbys_hidden_from(found.text(0, 2));
    if (!found.is_null(0, 0)) confirmed_ = std::max(confirmed_, lsn_in(found, 0, 0));
  }
  if (confirmed_ >= flushed) {
    stuck_since_.reset();
  } else if (confirmed_ != before || !stuck_since_) {
    stuck_since_ = steady_clock();
  }
  return std::min(confirmed_, flushed);
}

Duration SynchronousStandbys::pause() const {
  const Instant now = steady_clock();
  return std::clamp(std::chrono::duration_cast<Duration>(now - stuck_since_.value_or(now)) / 2, kShortestPause,
                    kLongestPauseBetweenLooks);
}

bool SynchronousStandbys::are_overdue() const { return stuck_since_ && steady_clock() - *stuck_since_ > kPatience; }

Error SynchronousStandbys::problem() const {
  return {Code::kSynchronousStandby,
          fmt::format("the source's synchronous standbys ({}) have not confirmed its latest log, which a failover "
                      "would undo",
                      server_.standby_names()),
          "See pg_stat_replication on the source. Bring them back, or take them out of synchronous_standby_names."};
}

Error standbys_hidden_from(std::string_view role) {
  return {
      Code::kSynchronousStandby,
      fmt::format("the source has synchronous standbys, and role {} may not see how much of the log they have", role),
      fmt::format("As a superuser, run GRANT pg_read_all_stats TO {};", role)};
}

}  // namespace redogate::extract
