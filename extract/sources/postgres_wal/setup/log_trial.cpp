#include "extract/sources/postgres_wal/setup/log_trial.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "extract/sources/postgres_wal/log/archived_name.h"
#include "extract/sources/postgres_wal/log/archives.h"
#include "extract/sources/postgres_wal/log/source_server.h"

namespace redogate::extract {
namespace {

// A primary and a standby both have its segment.
Csn ask_last_checkpoint(postgres::Connection& connection) {
  const postgres::Result found = connection.query("SELECT timeline_id, checkpoint_lsn FROM pg_control_checkpoint()");
  return {static_cast<std::uint32_t>(found.integer(0, 0)), lsn_in(found, 0, 1)};
}

void try_stream(postgres::Connection& connection, const Settings& settings, Findings& findings) {
  const SourceIdentity identity = identify_source(connection);
  const Signal never;
  try {
    postgres::ReplicationStream stream =
        SourceServer{settings.database.login, "rgsci", identity, never}.connect_for_replication();
    check_same_cluster(stream.identify().system_id, identity, "the server that takes the replication connection");
  } catch (const Error& error) {
    const postgres::Result found = connection.query(
        "SELECT current_setting('max_wal_senders'), quote_ident(current_user), host(inet_client_addr())");
    const std::string line =
        found.is_null(0, 2) ? fmt::format("local replication {} peer", found.text(0, 1))
                            : fmt::format("host replication {} {}/{} scram-sha-256", found.text(0, 1), found.text(0, 2),
                                          found.text(0, 2).find(':') == std::string::npos ? 32 : 128);
    findings.errors.push_back(fmt::format(
        "STREAM needs a replication connection, and that fails: {}. It needs a line of its own in pg_hba.conf, such as "
        "\"{}\", a free WAL sender (max_wal_senders is {}), and no pooler on the way.{}",
        error.cause(), line, found.text(0, 0), kIfHosted));
  }
}

// A server on another machine may have its data directory where this machine has one too.
void try_wal_folder(postgres::Connection& connection, const Home& home, const LogSettings& log, Findings& findings) {
  const SourceIdentity identity = identify_source(connection);
  const Csn checkpoint = ask_last_checkpoint(connection);
  const Path folder = log.online_folder.empty() ? ask_wal_folder(connection) : home.resolve(log.online_folder);
  auto segment = LogFile::open(home.files(), folder / identity.segment_name(checkpoint.timeline, checkpoint.lsn));
  if (!segment || segment->system_id() == identity.system_id) return;
  findings.errors.push_back(
      fmt::format("{} is the pg_wal of another cluster. Name the server's own with TRANLOGOPTIONS ALTLOGDEST, or use "
                  "TRANLOGOPTIONS STREAM if that is on another machine.",
                  folder.string()));
}

}  // namespace

Findings try_live_log(postgres::Connection& connection, const Home& home, const Settings& settings) {
  Findings findings;
  const LogSettings& log = settings.extract.log;
  if (log.stream) try_stream(connection, settings, findings);
  if (!log.stream && !log.archives_only) try_wal_folder(connection, home, log, findings);
  return findings;
}

Findings try_archives(postgres::Connection& connection, const Home& home, const Settings& settings) {
  Findings findings;
  const LogSettings& log = settings.extract.log;
  const SourceIdentity identity = identify_source(connection);
  for (const std::string& archive : log.archives) {
    ArchiveFolder folder{home.files(), home.resolve(archive), identity.system_id};
    if (const std::optional<Error>& problem = folder.survey().problem)
      (log.archives_only ? findings.errors : findings.warnings).emplace_back(problem->what());
  }
  if (log.restore_command.empty()) return findings;

  const Signal never;
  RestoreCommand command{home, settings.group, log.restore_command, identity.segment_bytes, never};
  const std::string archived = connection.query("SELECT last_archived_wal FROM pg_stat_archiver").text(0, 0);
  const bool is_archived = archived.size() == kSegmentNameLength && ArchivedName{archived}.servers_name == archived;
  const Csn checkpoint = ask_last_checkpoint(connection);
  auto segment = command.fetch(is_archived ? archived : identity.segment_name(checkpoint.timeline, checkpoint.lsn));
  if (segment && segment->system_id() != identity.system_id) {
    findings.errors.emplace_back(
        "what RESTORECOMMAND fetches is not this cluster's WAL. Check which archive it names.");
  } else if (!segment && is_archived) {
    findings.warnings.push_back(fmt::format(
        "{} cannot fetch {}, which the server has archived. Unless that is still on its way, correct the command.",
        command.description(), archived));
  }
  return findings;
}

std::string newest_segment(postgres::Connection& connection) {
  const postgres::Result end = connection.query(
      "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END - 1");
  return identify_source(connection).segment_name(0, lsn_in(end, 0, 0)).substr(kTimelineDigits);
}

bool archive_is_streamed_to(postgres::Connection& connection, const Home& home, const LogSettings& log) {
  const std::string newest = newest_segment(connection);
  const auto is_newest = [&](const std::string& name) { return name.ends_with(newest); };
  const std::uint64_t system_id = ask_system_id(connection);
  return std::ranges::any_of(log.archives, [&](const std::string& archive) {
    ArchiveFolder folder{home.files(), home.resolve(archive), system_id};
    const ArchiveSurvey& survey = folder.survey();
    return std::ranges::any_of(survey.partials, is_newest) || std::ranges::any_of(survey.segments, is_newest);
  });
}

}  // namespace redogate::extract
