#include "extract/sources/postgres_wal/log/standby_limit.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <algorithm>
#include <thread>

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

// The source goes by its cluster_name, by its host's name $2, and by the name that it streamed under before a
// promotion. That last one only some roles may see, and some cluster managers remove it.
constexpr const char* kNamedQuery = R"(
  SELECT flushed,
         CASE WHEN lower($1) IN (lower(current_setting('cluster_name')), lower($2), lower(split_part($2, '.', 1)))
         THEN true WHEN flushed IS NULL THEN EXISTS (
           SELECT FROM pg_settings WHERE name = 'primary_conninfo' AND
             lower($1) = lower(substring(setting, 'application_name *= *''?([^'' ]+)'))) END,
         EXISTS (SELECT FROM pg_stat_get_wal_senders() WHERE state IS NULL), quote_ident(current_user)
  FROM (SELECT min(flush_lsn) FROM pg_stat_replication WHERE lower(application_name) = lower($1)) s (flushed))";

// Zero for one that is away. The server itself has all.
Lsn flushed_by_named(const postgres::Result& found, const std::string& name) {
  if (found.boolean(0, 2)) throw standbys_hidden_from(found.text(0, 3));
  if (found.is_null(0, 0)) return found.boolean(0, 1) ? Lsn{UINT64_MAX} : Lsn{};
  if (!found.boolean(0, 1)) return lsn_in(found, 0, 0);
  throw Error{Code::kFailoverStandby, fmt::format("FAILOVERSTANDBY {} names both the source and a standby of it", name),
              "Give each server a cluster_name of its own, or an application_name in its primary_conninfo."};
}

Error named_standby_lags(const std::string& name) {
  return {Code::kFailoverStandby,
          fmt::format("standby {} has not confirmed the source's latest log, which a failover to it would undo", name),
          "See pg_stat_replication on the source. Bring it back, or take its FAILOVERSTANDBY out of the parameters. If "
          "it is the source itself, make that name its cluster_name, or its host's name in SOURCEDB."};
}

}  // namespace

void wait_for_failover_standbys(postgres::Connection& connection, const std::vector<std::string>& named, Lsn position) {
  const Instant deadline = steady_clock() + 30s;
  for (const std::string& name : named) {
    for (; flushed_by_named(connection.query(kNamedQuery, {name, PQhost(connection.native())}), name) < position;
         std::this_thread::sleep_for(10ms)) {
      if (steady_clock() > deadline) throw named_standby_lags(name);
    }
  }
}

Lsn StandbyLimit::flushed_by_synchronous(Lsn flushed) {
  if (server_.standby_names().empty()) return flushed;
  const postgres::Result found = server_.ask(kConfirmedQuery, {server_.standby_names()});
  if (found.boolean(0, 1)) throw standbys_hidden_from(found.text(0, 2));
  return found.is_null(0, 0) ? Lsn{} : lsn_in(found, 0, 0);
}

Lsn StandbyLimit::confirmed_part(Lsn flushed) {
  // Another connection may be to another server, where the same LSNs hold other records.
  if (confirmed_on_connection_ != server_.connections_made()) confirmed_ = {};
  confirmed_on_connection_ = server_.connections_made();
  const Lsn before = confirmed_;
  Lsn by_all = flushed_by_synchronous(flushed);
  laggard_.clear();
  for (const std::string& name : named_) {
    const Lsn own = flushed_by_named(server_.ask(kNamedQuery, {name, PQhost(server_.connection().native())}), name);
    if (own < by_all) laggard_ = name;
    by_all = std::min(by_all, own);
  }
  confirmed_ = std::max(confirmed_, by_all);
  misses_standby_ = by_all == Lsn{};
  if (confirmed_ >= flushed && !misses_standby_) {
    stuck_since_.reset();
  } else if (confirmed_ != before || !stuck_since_) {
    stuck_since_ = steady_clock();
  }
  return std::min(confirmed_, flushed);
}

Duration StandbyLimit::pause() const {
  const Instant now = steady_clock();
  return std::clamp(std::chrono::duration_cast<Duration>(now - stuck_since_.value_or(now)) / 2, kShortestPause,
                    kLongestPauseBetweenLooks);
}

bool StandbyLimit::are_overdue() const { return stuck_since_ && steady_clock() - *stuck_since_ > kPatience; }

Error StandbyLimit::problem() const {
  if (!laggard_.empty()) return named_standby_lags(laggard_);
  return {Code::kSynchronousStandby,
          fmt::format("the source's synchronous standbys ({}) have not confirmed its latest log, which a failover "
                      "would undo",
                      server_.standby_names()),
          "See pg_stat_replication on the source. Bring them back, or take them out of synchronous_standby_names."};
}

Error standbys_hidden_from(std::string_view role) {
  return {Code::kSynchronousStandby,
          fmt::format("capture waits for the source's standbys, and role {} may not see how much of the log they have",
                      role),
          fmt::format("As a superuser, run GRANT pg_read_all_stats TO {};", role)};
}

}  // namespace redogate::extract
