#include "replicat/targets/postgres/target_standbys.h"

#include <algorithm>

#include "common/daemon/log.h"
#include "common/postgres/primary.h"

namespace redogate::replicat {
namespace {

constexpr Duration kPatienceWithStandbys = std::chrono::hours{1};

// A sender with a database is a logical one. A slot shows a position to any role.
constexpr const char* kTargetStandbysQuery = R"(
  WITH senders AS (
    SELECT coalesce(r.flush_lsn, s.restart_lsn) AS flushed
    FROM pg_catalog.pg_stat_replication r JOIN pg_catalog.pg_stat_activity a USING (pid)
         LEFT JOIN pg_catalog.pg_replication_slots s ON s.active_pid = r.pid
    WHERE a.datid IS NULL AND r.application_name NOT LIKE ALL ('{redogate-%,rgsci,pg_basebackup,pg_receivewal,barman%}'))
  SELECT pg_catalog.count(*), pg_catalog.count(*) FILTER (WHERE flushed >= $1::pg_catalog.pg_lsn),
         pg_catalog.bool_or(flushed < $1::pg_catalog.pg_lsn),
         EXISTS (SELECT FROM pg_catalog.pg_replication_slots WHERE slot_type = 'physical' AND NOT active AND
                   slot_name NOT LIKE 'redogate%' AND restart_lsn < $1::pg_catalog.pg_lsn)
  FROM senders)";

}  // namespace

TargetStandbys::TargetStandbys(postgres::Connection& connection, const postgres::Login& login)
    : connection_{connection}, expected_{std::ssize(postgres::each_host_of(login)) - 1} {}

void TargetStandbys::mark() {
  mark_ = connection_.query("SELECT pg_catalog.pg_current_wal_flush_lsn()").text(0, 0);
  marked_ = steady_clock();
}

bool TargetStandbys::have_mark() {
  const postgres::Result found = connection_.query(kTargetStandbysQuery, {mark_});
  expected_ = std::max(expected_, found.integer(0, 0));
  if (found.boolean(0, 2)) return false;
  if (found.integer(0, 1) >= expected_ && !found.boolean(0, 3)) return true;
  if (steady_clock() - marked_ < kPatienceWithStandbys) return false;
  log_warning(Code::kStandbyBehind,
              "a standby of the target has not been seen to keep up for an hour, so trail files that a failover to it "
              "would need may be purged. Next step: bring it back, and grant the replicat's role pg_read_all_stats.");
  expected_ = found.integer(0, 0);
  return true;
}

}  // namespace redogate::replicat
