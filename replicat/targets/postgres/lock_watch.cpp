#include "replicat/targets/postgres/lock_watch.h"

#include "common/postgres/primary.h"
#include "replicat/targets/postgres/session.h"

namespace redogate::replicat {
namespace {

constexpr const char* kBlockerQuery = R"(
  SELECT CASE WHEN holder = 0 THEN 'a prepared transaction on the target'
              ELSE pg_catalog.format('process %s on the target (%s)', holder,
                                     pg_catalog.concat_ws(', ', other.usename, nullif(other.application_name, ''))) END
  FROM pg_catalog.pg_stat_activity own, pg_catalog.unnest(pg_catalog.pg_blocking_pids(own.pid)) holder
       LEFT JOIN pg_catalog.pg_stat_activity other ON other.pid = holder
  WHERE own.application_name = $1 AND own.datname = pg_catalog.current_database() AND own.wait_event_type = 'Lock' AND
        other.application_name IS DISTINCT FROM $1 LIMIT 1)";

class PostgresLockWatch final : public LockWatch {
 public:
  explicit PostgresLockWatch(const Settings& settings)
      : connection_{postgres::connect_to_primary(settings.database.login, "rgsci")},
        application_{application_name_of(settings.group)} {}

  std::optional<std::string> blocker() override {
    const postgres::Result found = connection_.query(kBlockerQuery, {application_});
    if (found.rows() == 0) return std::nullopt;
    return found.text(0, 0);
  }

 private:
  postgres::Connection connection_;
  std::string application_;
};

}  // namespace

std::unique_ptr<LockWatch> watch_postgres_locks(const Settings& settings) {
  return std::make_unique<PostgresLockWatch>(settings);
}

}  // namespace redogate::replicat
