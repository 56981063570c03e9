#include "extract/sources/postgres_logical/server/slot.h"

#include <fmt/core.h>

#include <thread>

#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/postgres_wal/setup/server_checks.h"

namespace redogate::extract::logical {
namespace {

using namespace std::chrono_literals;

constexpr int kFirstWithFailover = 170000;
constexpr Duration kPatienceWithSender = 3s;

constexpr const char* kHowToDecode =
    "Set it to logical and restart the server. On RDS and Aurora set rds.logical_replication to 1 in the parameter "
    "group; on Cloud SQL turn the flag cloudsql.logical_decoding on; on Azure set the server parameter wal_level.";

constexpr const char* kSlotQuery = R"(
  SELECT confirmed_flush_lsn, wal_status = 'lost' OR restart_lsn IS NULL OR to_jsonb(s) ->> 'invalidation_reason' <> '',
         plugin = 'pgoutput' AND database = current_database() AND NOT temporary AND NOT two_phase,
         pg_current_wal_lsn() - restart_lsn, safe_wal_size, pg_current_wal_lsn()
  FROM (SELECT) one LEFT JOIN pg_replication_slots s ON slot_name = $1)";

std::string sender_name(const std::string& group) { return "redogate-extract " + group; }

void check_may_decode(postgres::Connection& connection, const Settings& settings, Findings& findings) {
  const postgres::Result role = connection.query(
      "SELECT quote_ident(current_user), has_database_privilege(current_database(), 'CREATE'), "
      "quote_ident(current_database())");
  const Signal never;
  try {
    connect_for_decoding(settings, connection, never);
  } catch (const Error& error) {
    findings.errors.push_back(
        fmt::format("a replication connection fails: {0}. Run ALTER ROLE {1} REPLICATION; or on RDS and Aurora, GRANT "
                    "rds_replication TO {1}; The server also needs a free WAL sender (max_wal_senders).",
                    error.cause(), role.text(0, 0)));
  }
  if (!settings.extract.log.publication.empty() || role.boolean(0, 1)) return;
  findings.errors.push_back(fmt::format("the role may not create a publication. Run GRANT CREATE ON DATABASE {} TO {};",
                                        role.text(0, 2), role.text(0, 0)));
}

}  // namespace

// The server would take the extract's word for a standby's, and tell of commits that no standby has.
std::optional<Error> synchronous_standby_error(postgres::Connection& connection) {
  if (connection.query("SHOW synchronous_standby_names").value(0, 0).find('*') == Bytes::npos) return std::nullopt;
  return Error{Code::kSynchronousStandby, "synchronous_standby_names has a *, so the slot's reader would count as one",
               "Name the standbys there."};
}

Findings check_server_for_slot(postgres::Connection& connection, const Settings& settings) {
  Findings findings;
  const std::string level = connection.query("SHOW wal_level").text(0, 0);
  if (const int major = connection.server_version() / 10000; find_wal_version(major) == nullptr) {
    findings.errors.push_back(
        fmt::format("the server's version is PostgreSQL {}, and this Redogate takes {}.", major, supported_versions()));
  } else if (is_standby(connection)) {
    findings.errors.emplace_back("it is a standby, and LOGICAL needs the primary. Point SOURCEDB at that.");
  } else if (level != "logical") {
    findings.errors.push_back(fmt::format("wal_level is {}. {}", level, kHowToDecode));
  } else {
    check_encoding(connection, findings);
    check_may_decode(connection, settings, findings);
    if (const auto error = synchronous_standby_error(connection)) findings.errors.emplace_back(error->what());
  }
  return findings;
}

postgres::ReplicationStream connect_for_decoding(const Settings& settings, const postgres::Connection& connection,
                                                 const Signal& stop) {
  postgres::Login login = postgres::login_for_same_server(settings.database.login, connection);
  login.replication = login.logical = true;
  return {postgres::Connection{login, sender_name(settings.group), &stop}, stop};
}

void make_slot(postgres::Connection& connection, const OwnObjects& objects, const std::string& group) {
  if (!objects.given_slot.empty()) return;
  drop_slot(connection, objects, group);
  try {
    connection.query(fmt::format("SELECT pg_create_logical_replication_slot($1, 'pgoutput'{})",
                                 connection.server_version() >= kFirstWithFailover ? ", failover => true" : ""),
                     {objects.slot()});
  } catch (const postgres::SqlError& error) {
    throw Error{Code::kLogicalSlot, fmt::format("cannot make slot {}: {}", objects.slot(), error.cause()),
                "The server needs a free slot (max_replication_slots)."};
  }
}

void drop_slot(postgres::Connection& connection, const OwnObjects& objects, const std::string& group) {
  if (!objects.given_slot.empty()) return;
  free_slot(connection, objects, group);
  connection.query("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1",
                   {objects.slot()});
}

// The caller has the group's lock, so no other run of it is alive.
void free_slot(postgres::Connection& connection, const OwnObjects& objects, const std::string& group) {
  for (const Instant deadline = steady_clock() + kPatienceWithSender;; std::this_thread::sleep_for(5ms)) {
    const postgres::Result holder = connection.query(
        "SELECT active_pid, CASE WHEN application_name = $2 AND usename = current_user THEN "
        "pg_terminate_backend(pid) END FROM pg_replication_slots LEFT JOIN pg_stat_activity ON pid = active_pid "
        "WHERE slot_name = $1 AND active",
        {objects.slot(), sender_name(group)});
    if (holder.rows() == 0) return;
    if (steady_clock() < deadline) continue;
    throw Error{Code::kConnectionLost,
                fmt::format("slot {} is in use by server process {}", objects.slot(), holder.value(0, 0)),
                "A slot serves one reader. End that session."};
  }
}

// A slot is only ever confirmed up to a durable checkpoint. One that was made anew begins after all that existed then.
Lsn check_slot(postgres::Connection& connection, const OwnObjects& objects, const std::string& group, Lsn position) {
  const postgres::Result slot = connection.query(kSlotQuery, {objects.slot()});
  const auto fault = [&](std::string_view what, const std::string& next_step) {
    return Error{Code::kLogicalSlot, fmt::format("slot {} {}", objects.slot(), what), next_step};
  };
  const std::string afresh =
      (objects.given_slot.empty() ? "" : "Have an administrator make it anew. ") + how_to_begin_afresh(group);
  if (slot.is_null(0, 2))
    throw fault("is missing on the source: it was dropped, or has not survived a failover", afresh);
  if (!slot.boolean(0, 2))
    throw fault("is not a lasting slot of this database for pgoutput, without two_phase", afresh);
  if (slot.boolean(0, 1) || slot.is_null(0, 0))
    throw fault("has been invalidated, as when it holds more than max_slot_wal_keep_size", afresh);
  const Lsn confirmed = lsn_in(slot, 0, 0);
  if (confirmed <= position) return confirmed;
  throw fault(fmt::format("is at LSN {}, and the extract needs it from {}: it was made anew, or has another reader",
                          to_string(confirmed), to_string(position)),
              how_to_begin_afresh(group));
}

LogHold ask_slot_hold(postgres::Connection& connection, const OwnObjects& objects, Lsn position) {
  const postgres::Result slot = connection.query(kSlotQuery, {objects.slot()});
  const auto bytes_in = [&](int column) -> std::optional<std::uint64_t> {
    if (slot.is_null(0, column)) return std::nullopt;
    return static_cast<std::uint64_t>(std::max<std::int64_t>(slot.integer(0, column), 0));
  };
  const Lsn end = lsn_in(slot, 0, 5);
  return {.needed_bytes = bytes_in(3).value_or(end - std::min(position, end)),
          .slot_bytes = bytes_in(3),
          .margin_bytes = bytes_in(4),
          .is_lost = slot.boolean(0, 1)};
}

}  // namespace redogate::extract::logical
