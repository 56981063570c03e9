#include "extract/sources/postgres_wal/setup/standby_slots.h"

#include <fmt/core.h>

#include <functional>

#include "common/postgres/timely.h"
#include "extract/sources/postgres_wal/log/source_server.h"

namespace redogate::extract {
namespace {

constexpr const char* kDropAnySlot =
    "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1";

// Never past the standby's restartpoint. It keeps that log anyway until its promotion, and afterwards the extract may
// need it: to go back to the fork, or to find a catalog page.
constexpr const char* kAdvanceAtStandby = R"(
  SELECT pg_replication_slot_advance(slot_name, least($2::pg_lsn, redo_lsn))
  FROM pg_replication_slots, pg_control_checkpoint() WHERE slot_name = $1 AND restart_lsn < least($2::pg_lsn, redo_lsn))";

// The extract waits for this work when it starts over or ends, so a host whose disk hangs has to be given up.
postgres::Result ask_other_host(postgres::Connection& host, const std::string& query,
                                const std::vector<std::string>& parameters = {}) {
  const Signal never;
  return postgres::query_in_time(host, never, query, parameters);
}

void keep_at_standby(postgres::Connection& standby, const std::string& name, Lsn oldest_needed) {
  ask_other_host(standby, std::string{kDropAnySlot} + " AND (wal_status = 'lost' OR restart_lsn IS NULL)", {name});
  ask_other_host(
      standby,
      "SELECT pg_create_physical_replication_slot($1, true) WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE "
      "slot_name = $1)",
      {name});
  ask_other_host(standby, kAdvanceAtStandby, {name, to_string(oldest_needed)});
}

std::vector<std::string> on_other_hosts(const SlotOnOtherHosts& slot, bool minds_absence,
                                        const std::function<void(postgres::Connection&)>& work) {
  std::vector<std::string> failures;
  const std::vector<postgres::Login> hosts = postgres::each_host_of(slot.login);
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    try {
      postgres::Connection connection = connect_to_source(hosts[index], "redogate-retention", nullptr);
      if (connection.description() == slot.own_server) continue;
      const std::int64_t id =
          ask_other_host(connection, "SELECT system_identifier FROM pg_control_system()").integer(0, 0);
      if (static_cast<std::uint64_t>(id) == slot.system_id) work(connection);
    } catch (const Error& error) {
      if (minds_absence || error.code() != Code::kConnectionLost)
        failures.push_back(fmt::format("host {} of SOURCEDB: {}", index + 1, error.cause()));
    }
  }
  return failures;
}

}  // namespace

std::vector<std::string> SlotOnOtherHosts::keep(Lsn oldest_needed, std::uint32_t timeline, bool is_at_standby) const {
  return on_other_hosts(*this, false, [&](postgres::Connection& connection) {
    const postgres::ServerRole role = postgres::ask_role(connection);
    if (role.is_standby) return keep_at_standby(connection, name, oldest_needed);
    // Otherwise it is the next primary, or this one under another name.
    if (role.timeline < timeline || (is_at_standby && role.timeline == timeline))
      ask_other_host(connection, kDropAnySlot, {name});
  });
}

std::vector<std::string> SlotOnOtherHosts::drop() const {
  return on_other_hosts(*this, true,
                        [&](postgres::Connection& connection) { ask_other_host(connection, kDropAnySlot, {name}); });
}

}  // namespace redogate::extract
