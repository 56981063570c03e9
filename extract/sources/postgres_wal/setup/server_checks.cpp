#include "extract/sources/postgres_wal/setup/server_checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "extract/sources/postgres_wal/datum/transcoder.h"
#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/postgres_wal/log/standby_limit.h"
#include "extract/sources/postgres_wal/setup/log_trial.h"

namespace redogate::extract {
namespace {

std::string setting(postgres::Connection& connection, const std::string& name) {
  return connection.query("SELECT current_setting($1)", {name}).text(0, 0);
}

void check_settings(postgres::Connection& connection, bool begins_now, Findings& findings) {
  if (const std::string level = setting(connection, "wal_level"); level != "logical") {
    findings.errors.push_back(fmt::format(
        "wal_level is {}, so the WAL lacks the rows. Run ALTER SYSTEM SET wal_level = logical; and restart the server.",
        level));
  }
  if (setting(connection, "full_page_writes") != "on") {
    findings.errors.emplace_back(
        "full_page_writes is off, so the dictionary cannot be followed. Run ALTER SYSTEM SET full_page_writes = on; "
        "SELECT pg_reload_conf(); CHECKPOINT;");
  } else if (begins_now && !connection.query("SELECT full_page_writes FROM pg_control_checkpoint()").boolean(0, 0)) {
    findings.errors.emplace_back("full_page_writes was off at the server's last checkpoint. Run CHECKPOINT;");
  }
  if (setting(connection, "block_size") != "8192" || setting(connection, "wal_block_size") != "8192") {
    findings.errors.emplace_back("the server was built with pages of another size than 8 kB. Use a standard build.");
  }
  check_encoding(connection, findings);
}

std::optional<std::string> find_segment(const Home& home, const Path& folder, const std::string& segment) {
  for (std::string& name : home.files().list(folder)) {
    if (name.find(segment, kTimelineDigits) == kTimelineDigits) return std::move(name);
  }
  return std::nullopt;
}

void check_wal_access(postgres::Connection& connection, const Home& home, const LogSettings& log, Findings& findings) {
  try {
    const Path folder = log.online_folder.empty() ? ask_wal_folder(connection) : home.resolve(log.online_folder);
    const std::string segment = newest_segment(connection);
    const Path newest = folder / find_segment(home, folder, segment).value_or('*' + segment);
    if (!home.files().exists(newest)) throw_system_error(ENOENT, "open", newest.string());
  } catch (const Error& error) {
    if (error.code() == Code::kSourceUnfit) return findings.errors.push_back(error.what());
    if (error.code() != Code::kFileAccess) throw;
    findings.errors.push_back(fmt::format(
        "{}. Run as the server's user, or join its group and give that access with chmod -R g+rX on the stopped "
        "server's data directory. For pg_wal at another path use TRANLOGOPTIONS ALTLOGDEST, and on another machine "
        "TRANLOGOPTIONS STREAM.",
        error.cause()));
  }
}

void check_log(postgres::Connection& connection, const Home& home, const LogSettings& log, Findings& findings) {
  if (!log.stream && !log.archives_only) check_wal_access(connection, home, log, findings);
  const auto role = connection.query(
      "SELECT quote_ident(rolname), rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user");
  if ((log.stream || log.retention) && !role.boolean(0, 1)) {
    findings.errors.push_back(
        fmt::format("{} needs a role with REPLICATION. As a superuser, run ALTER ROLE {} REPLICATION;",
                    log.stream ? "STREAM" : "LOGRETENTION", role.text(0, 0)));
  }
  for (const std::string& archive : log.archives) {
    if (home.files().exists(home.resolve(archive))) continue;
    findings.warnings.push_back(fmt::format("the archive {} does not exist yet.", home.resolve(archive).string()));
  }
}

void check_standbys(postgres::Connection& connection, const LogSettings& log, Findings& findings) {
  if (setting(connection, "synchronous_standby_names").empty() && log.failover_standbys.empty()) return;
  const auto role = connection.query("SELECT quote_ident(current_user), pg_has_role('pg_read_all_stats', 'USAGE')");
  if (!role.boolean(0, 1)) findings.errors.emplace_back(standbys_hidden_from(role.text(0, 0)).what());
}

// A command that does nothing is the usual way to have archiving ready without a restart.
bool server_archives(postgres::Connection& connection) {
  return connection
      .query(
          "SELECT current_setting('archive_mode') <> 'off' AND (coalesce(current_setting('archive_library', true), '') "
          "<> '' OR current_setting('archive_command') !~ '^ *((/usr)?/bin/true|true|:|exit 0|cd [.])( [^&|;]*)?;? "
          "*$')")
      .boolean(0, 0);
}

void check_log_is_kept(postgres::Connection& connection, const Home& home, const LogSettings& log, bool is_new_group,
                       Findings& findings) {
  if (log.retention) return;
  const bool keeps_some = setting(connection, "wal_keep_size") != "0";
  if (server_archives(connection) || archive_is_streamed_to(connection, home, log)) {
    if (keeps_some || log.has_archive()) return;
    findings.warnings.emplace_back(
        "the server keeps old WAL only in its archive, so after a stop across a checkpoint the extract abends until "
        "it is told where that is. Add TRANLOGOPTIONS ALTARCHIVELOGDEST and the folder, or TRANLOGOPTIONS "
        "LOGRETENTION ENABLED.");
    return;
  }
  const bool must_choose = is_new_group && !keeps_some && !log.retention_is_chosen;
  std::vector<std::string>& found = must_choose ? findings.errors : findings.warnings;
  if (log.archives_only) {
    found.emplace_back(
        "ARCHIVEDLOGONLY reads an archive, and the server makes none. Run ALTER SYSTEM SET archive_mode = on; set "
        "archive_command and restart the server. If something else fills the archive, say TRANLOGOPTIONS LOGRETENTION "
        "DISABLED.");
  } else if (!keeps_some) {
    found.emplace_back(
        "the server keeps no WAL (no archive, and wal_keep_size is 0), so a stop of the extract across a checkpoint "
        "would lose the log, and the target would have to be loaded afresh. With TRANLOGOPTIONS LOGRETENTION ENABLED "
        "in the parameters a slot holds the log, and fills the server's disk while the extract is stopped, up to "
        "max_slot_wal_keep_size. With TRANLOGOPTIONS LOGRETENTION DISABLED you accept the loss. Or set up an archive, "
        "or run ALTER SYSTEM SET wal_keep_size = '16GB'; SELECT pg_reload_conf();");
  }
}

}  // namespace

// libpq would take "sqlite:x" or "mysql://x" for the name of a database.
void check_names_postgres(const params::Draft& draft) {
  const std::string_view database = draft.settings.database.login.database;
  const std::string_view prefix = database.substr(0, database.find(':'));
  if (prefix != database && prefix.find('=') == std::string_view::npos && prefix != "postgres" &&
      prefix != "postgresql")
    throw draft.error(
        "the source must be PostgreSQL, or begin with mysql://; for a database with a colon in its name, write "
        "\"dbname=...\"");
  if (const OddValueSettings& odd = draft.settings.extract.odd_values; odd.zero_date || odd.nul_character)
    throw draft.error("ZERODATES and NULCHARACTERS are for a MySQL source: take them out");
}

void check_encoding(postgres::Connection& connection, Findings& findings) {
  if (const std::string encoding = setting(connection, "server_encoding"); encoding == "SQL_ASCII") {
    findings.warnings.emplace_back("the database's encoding is SQL_ASCII: its text is taken to be UTF-8 as it stands.");
  } else if (!is_supported_encoding(encoding)) {
    findings.errors.push_back(
        fmt::format("the database's encoding is {}, which has no conversion to UTF-8.", encoding));
  }
}

Findings check_server(postgres::Connection& connection, const Home& home, const LogSettings& log, bool is_new_group,
                      bool begins_now) {
  Findings findings;
  if (const int major = connection.server_version() / 10000; find_wal_version(major) == nullptr) {
    findings.errors.push_back(fmt::format(
        "the server's version is PostgreSQL {}, and this Redogate reads the WAL of {}.", major, supported_versions()));
  } else {
    check_settings(connection, begins_now, findings);
    const std::size_t earlier = findings.errors.size();
    check_log(connection, home, log, findings);
    if (findings.errors.size() > earlier) findings.errors.back() += kIfHosted;
    check_log_is_kept(connection, home, log, is_new_group, findings);
    if (!log.archives_only) check_standbys(connection, log, findings);
  }
  return findings;
}

}  // namespace redogate::extract
