#include "extract/sources/postgres_wal/setup/log_hold.h"

#include <algorithm>

#include "common/postgres/lsn_arithmetic.h"
#include "extract/sources/postgres_wal/setup/retention.h"

namespace redogate::extract {
namespace {

constexpr const char* kHoldQuery = R"(
  SELECT CASE WHEN pg_is_in_recovery() THEN greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())
              ELSE pg_current_wal_lsn() END,
         (SELECT redo_lsn FROM pg_control_checkpoint()), pg_size_bytes(current_setting('wal_keep_size')),
         has_function_privilege('pg_ls_waldir()', 'EXECUTE'),
         CASE WHEN wal_status <> 'lost' THEN restart_lsn END, safe_wal_size
  FROM (SELECT) one LEFT JOIN pg_replication_slots ON slot_name = $1)";

// On any timeline, since a promotion changes the names.
bool server_has_segment(postgres::Connection& connection, const std::string& segment) {
  return connection.query("SELECT FROM pg_ls_waldir() WHERE substr(name, 9, 16) = substr($1, 9)", {segment}).rows() > 0;
}

}  // namespace

std::optional<LogHold> ask_wal_hold(const Home& home, const Settings& settings, const WalState& state,
                                    const std::optional<BrSummary>& br) {
  const LogSettings& log = settings.extract.log;
  const std::optional<std::string> slot = physical_slot_of(home, settings.group);
  if (log.archives_only && !slot) return std::nullopt;
  postgres::Connection connection = connect_to_source(settings.database.login, "redogate-manager", nullptr);
  check_same_cluster(ask_system_id(connection), state.source, connection.description());
  const postgres::Result found = connection.query(kHoldQuery, {slot.value_or("")});
  const Lsn end = lsn_in(found, 0, 0);
  const auto bytes_from = [&](Lsn from) { return end - std::min(from, end); };
  const LogPlace needed = state.place_of(state.oldest_log_needed(br));
  const Lsn first_segment = state.source.segment_start(needed.lsn);

  LogHold hold{.needed_bytes = bytes_from(needed.lsn)};
  const bool has_slot = !found.is_null(0, 4);
  if (has_slot) hold.slot_bytes = bytes_from(lsn_in(found, 0, 4));
  hold.is_overdue = first_segment < state.source.segment_start(lsn_in(found, 0, 1));
  if (has_slot && state.source.segment_start(lsn_in(found, 0, 4)) <= first_segment) {
    if (!found.is_null(0, 5))
      hold.margin_bytes = static_cast<std::uint64_t>(std::max<std::int64_t>(found.integer(0, 5), 0));
  } else if (!log.has_archive()) {
    const auto kept = static_cast<std::uint64_t>(found.integer(0, 2));
    hold.margin_bytes = kept - std::min(kept, hold.needed_bytes);
    hold.is_lost = hold.is_overdue && found.boolean(0, 3) && !server_has_segment(connection, needed.segment);
  }
  return hold;
}

}  // namespace redogate::extract
