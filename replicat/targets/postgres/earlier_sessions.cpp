#include "replicat/targets/postgres/earlier_sessions.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <atomic>

#include "common/base/crc32c.h"
#include "common/daemon/log.h"
#include "common/daemon/tenure.h"

namespace redogate::replicat {
namespace {

constexpr const char* kSessionsOfLineage = R"(
  FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND mode = 'ShareLock' AND classid = $1 AND
    database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()))";

std::string as_advisory_key(std::uint64_t id) { return std::to_string(id & INT32_MAX); }

// The same for all runs of a group, on any machine. A copy of the home has another, since our lock says nothing of it.
std::string lineage_of(const Home& home, const CheckpointKey& key) {
  const Path folder = home.checkpoint_file({GroupKind::kReplicat, key.group}).parent_path();
  struct stat status{};
  if (::stat(folder.c_str(), &status) != 0) throw_system_error(errno, "examine", folder.string());
  return as_advisory_key(crc32c(fmt::format("{} {} {}", key.group, key.trail_id, status.st_ino)));
}

}  // namespace

void succeed_earlier_sessions(postgres::Connection& connection, const CheckpointKey& key) {
  const Tenure* tenure = Tenure::current();
  if (tenure == nullptr) return;
  const std::string lineage = lineage_of(tenure->home(), key);
  const std::string run = as_advisory_key(tenure->lock().run());
  connection.query("SELECT pg_catalog.pg_advisory_lock_shared($1, $2)", {lineage, run});

  // Only once, so that the clones of a whole machine do not end each other's sessions for ever.
  static std::atomic<bool> is_done = false;
  if (is_done) return tenure->confirm();
  const postgres::Result others =
      connection.query(fmt::format("SELECT DISTINCT objid {} AND objid <> $2", kSessionsOfLineage), {lineage, run});
  tenure->confirm();  // The lock is still ours after they were seen, so none of them is a later run.
  for (int row = 0; row < others.rows(); ++row) {
    try {
      const postgres::Result ended = connection.query(
          fmt::format("SELECT pg_catalog.pg_terminate_backend(pid) {} AND objid = $2", kSessionsOfLineage),
          {lineage, others.text(row, 0)});
      log_info(Code::kEarlierSessions, fmt::format("ended {} session(s) that an earlier run had left open in {}",
                                                   ended.rows(), connection.description()));
    } catch (const postgres::SqlError& error) {
      log_warning(Code::kEarlierSessions,
                  fmt::format("cannot end the sessions that an earlier run has left open in {}, and may have to wait "
                              "for their locks: {}",
                              connection.description(), error.cause()));
    }
  }
  is_done = true;
}

}  // namespace redogate::replicat
