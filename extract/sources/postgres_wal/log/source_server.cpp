#include "extract/sources/postgres_wal/log/source_server.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/daemon/log.h"
#include "common/postgres/server_facts.h"
#include "common/postgres/timely.h"

namespace redogate::extract {

postgres::Connection connect_to_source(const postgres::Login& login, std::string_view application, const Signal* stop) {
  postgres::Connection connection{login, application, stop};
  connection.execute("SET search_path = pg_catalog; SET synchronous_commit = local");
  return connection;
}

std::uint64_t ask_system_id(postgres::Connection& connection) {
  return static_cast<std::uint64_t>(
      connection.query("SELECT system_identifier FROM pg_control_system()").integer(0, 0));
}

SourceIdentity identify_source(postgres::Connection& connection) {
  const postgres::Result found = connection.query(
      "SELECT (SELECT setting FROM pg_settings WHERE name = 'wal_segment_size'), oid, dattablespace, datname "
      "FROM pg_database WHERE datname = current_database()");
  return {.system_id = ask_system_id(connection),
          .major_version = connection.server_version() / 10000,
          .segment_bytes = static_cast<std::uint64_t>(found.integer(0, 0)),
          .database = {static_cast<Oid>(found.integer(0, 1)), static_cast<Oid>(found.integer(0, 2))},
          .database_name = found.text(0, 3)};
}

void check_same_cluster(std::uint64_t system_id, const SourceIdentity& expected, std::string_view server) {
  if (system_id == expected.system_id) return;
  throw Error{Code::kOtherCluster,
              fmt::format("{} is in another cluster than the one this extract was added to: its system identifier is "
                          "{}, not {}",
                          server, system_id, expected.system_id),
              "Point SOURCEDB at that cluster, or at a promoted standby of it. If pg_upgrade has replaced it, "
              "run ALTER EXTRACT with UPGRADE."};
}

Path ask_wal_folder(postgres::Connection& connection) {
  const postgres::Result found = connection.query(
      "SELECT (SELECT setting FROM pg_settings WHERE name = 'data_directory'), quote_ident(current_user)");
  if (!found.is_null(0, 0)) return Path{found.text(0, 0)} / "pg_wal";
  throw Error{
      Code::kSourceUnfit,
      fmt::format("role {} may not read the data_directory setting, so pg_wal cannot be found", found.text(0, 1)),
      fmt::format("As a superuser, run GRANT pg_read_all_settings TO {};", found.text(0, 1))};
}

std::uint32_t ask_timeline(postgres::Connection& connection) {
  const std::string newest = connection.query("SELECT pg_walfile_name(pg_current_wal_flush_lsn())").text(0, 0);
  return static_cast<std::uint32_t>(std::stoul(newest.substr(0, 8), nullptr, 16));
}

Lsn lsn_in(const postgres::Result& result, int row, int column) {
  const auto lsn = parse_lsn(result.value(row, column));
  invariant(lsn.has_value(), "a query returns an LSN");
  return *lsn;
}

SourceServer::SourceServer(postgres::Login login, std::string application, const SourceIdentity& identity,
                           const Signal& stop)
    : login_{std::move(login)}, application_{std::move(application)}, identity_{identity}, stop_{stop} {}

postgres::Connection& SourceServer::connection() {
  if (is_connected()) return *connection_;
  postgres::Connection fresh = connect_to_source(login_, application_, &stop_);
  if (checks_cluster_) check_same_cluster(ask_system_id(fresh), identity_, fresh.description());
  const std::int64_t database =
      fresh.query("SELECT oid FROM pg_database WHERE datname = current_database()").integer(0, 0);
  if (database != identity_.database.oid) {
    throw Error{
        Code::kOtherCluster,
        fmt::format("{} is not the database that this extract was added to: its OID is {}, and that of {} was {}",
                    fresh.description(), database, identity_.database_name, identity_.database.oid),
        "Put the right database in SOURCEDB. If the database was created anew, add the extract again."};
  }
  if (fresh.query("SELECT pg_is_in_recovery()").boolean(0, 0)) {
    throw Error{Code::kConnectionLost, fmt::format("{} is on a standby", fresh.description()),
                "Promote it, or point SOURCEDB at the primary."};
  }
  lowered_setting_ = fresh
                         .query(
                             "SELECT CASE WHEN current_setting('wal_level') <> 'logical' THEN 'wal_level = logical' "
                             "WHEN current_setting('full_page_writes') <> 'on' THEN 'full_page_writes = on' END")
                         .text(0, 0);
  log_info(Code::kConnected, fmt::format("connected to the source, {}", fresh.description()));
  started_ = postgres::server_start(fresh);
  ++connections_made_;
  return connection_.emplace(std::move(fresh));
}

postgres::Result SourceServer::ask(const std::string& statement, const std::vector<std::string>& parameters) {
  try {
    return postgres::query_in_time(connection(), stop_, statement, parameters);
  } catch (const StopRequested&) {
    connection_.reset();  // Its answer is still to come.
    throw;
  } catch (const Error& error) {
    if (error.code() == Code::kConnectionLost) connection_.reset();
    throw;
  }
}

Lsn SourceServer::ask_flushed() {
  const postgres::Result found = ask("SELECT pg_current_wal_flush_lsn(), current_setting('synchronous_standby_names')");
  standby_names_ = found.value(0, 1);
  return lsn_in(found, 0, 0);
}

std::uint32_t SourceServer::ask_timeline_once() const {
  if (login_.database.empty()) throw Error{Code::kParameter, "the parameters have no SOURCEDB", ""};
  postgres::Connection source = connect_to_source(login_, application_, &stop_);
  check_same_cluster(ask_system_id(source), identity_, source.description());
  return ask_timeline(source);
}

void SourceServer::check_settings() const {
  if (lowered_setting_.empty()) return;
  throw Error{
      Code::kWalSettingLowered, fmt::format("the source no longer has {}, which capture needs", lowered_setting_),
      fmt::format("Run ALTER SYSTEM SET {}; restart the server and start the extract again.", lowered_setting_)};
}

postgres::ReplicationStream SourceServer::connect_for_replication() const {
  postgres::Login login = login_;
  login.replication = true;
  return {postgres::Connection{login, application_, &stop_}, stop_};
}

}  // namespace redogate::extract
