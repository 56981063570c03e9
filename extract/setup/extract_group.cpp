#include "extract/setup/extract_group.h"

#include <fmt/core.h>

#include "common/base/random_id.h"
#include "common/base/text.h"
#include "common/trail/writer.h"
#include "extract/run/retention.h"
#include "extract/setup/server_checks.h"
#include "extract/setup/start_point.h"

namespace redogate::extract {
namespace {

void act_on(const Findings& findings, const std::string& server, const Notify& warn) {
  for (const std::string& warning : findings.warnings) warn(warning);
  if (findings.errors.empty()) return;
  throw Error{Code::kSourceUnfit, fmt::format("{} cannot be captured: {}", server, join(findings.errors, " Also, ")), ""};
}

Path checkpoint_path(const Home& home, const std::string& group) {
  return home.checkpoint_file({GroupKind::kExtract, group});
}

std::optional<BrSummary> usable_br_summary(const Home& home, const std::string& group, const Checkpoint& checkpoint) {
  try {
    const Settings settings = home.read_settings(group, GroupKind::kExtract);
    if (!settings.extract.bounded_recovery.enabled) return std::nullopt;
    return bounded_recovery_of(home, settings, checkpoint).read_summary();
  } catch (const Error&) {
    return std::nullopt;  // Then all that normal recovery needs counts as needed.
  }
}

}  // namespace

Lsn add_extract(const Home& home, const Settings& settings, const Notify& warn) {
  postgres::Connection connection = connect_to_source(settings.login, "rgsci", nullptr);
  act_on(check_server(connection, home, settings.extract.log), connection.description(), warn);
  const Checkpoint checkpoint = take_start_point(connection, warn);
  act_on(check_tables(dictionary_of(checkpoint), settings.extract.tables), connection.description(), warn);
  write_checkpoint(home.files(), checkpoint_path(home, settings.group), checkpoint);
  return checkpoint.snapshot.durable_at;
}

void add_trail(const Home& home, const std::string& group, const std::string& trail, std::uint64_t file_bytes) {
  Checkpoint checkpoint = read_checkpoint(home.files(), checkpoint_path(home, group));
  if (checkpoint.trail) {
    throw Error{Code::kCommand, fmt::format("extract {} already has the trail {}", group, checkpoint.trail->name),
                "This version writes one trail for each extract."};
  }
  const Path path = home.resolve(trail);
  if (const auto sequences = trail::list_files(home.files(), path); !sequences.empty()) {
    throw Error{Code::kCommand, fmt::format("{} exists already", trail::file_path(path, sequences.front()).string()),
                "Choose another name for the trail, or move the old files away once no replicat needs them."};
  }
  const trail::Identity identity{random_id(), checkpoint.source.system_id, checkpoint.source.database_name};
  checkpoint.trail = {trail, file_bytes, trail::create(home.files(), path, identity)};
  write_checkpoint(home.files(), checkpoint_path(home, group), checkpoint);
}

void delete_extract(const Home& home, const std::string& group, const Notify& warn) {
  if (const auto slot = registered_slot(home, group)) {
    throw Error{Code::kCommand, fmt::format("slot {} would go on holding the source's log for ever", *slot),
                fmt::format("Run UNREGISTER EXTRACT {} LOGRETENTION first.", group)};
  }
  try {
    const Checkpoint checkpoint = read_checkpoint(home.files(), checkpoint_path(home, group));
    const Settings settings = home.read_settings(group, GroupKind::kExtract);
    bounded_recovery_of(home, settings, checkpoint).remove_all();
    for (const Path& file : spill_store_of(home.files(), home, settings, checkpoint)->list_files()) home.files().remove(file);
  } catch (const Error& error) {
    warn(fmt::format("its spill and BR files may be left behind: {}", error.cause()));
  }
  home.files().remove(checkpoint_path(home, group));
}

ExtractFacts inspect_extract(const Home& home, const std::string& group) {
  Checkpoint checkpoint = read_checkpoint(home.files(), checkpoint_path(home, group));
  const auto br = usable_br_summary(home, group, checkpoint);
  checkpoint = read_checkpoint(home.files(), checkpoint_path(home, group));  // Never older than that BR checkpoint.
  const auto place = [&](LogPoint point) { return LogPlace{checkpoint.source.segment_name(point.timeline, point.lsn), point.lsn}; };
  const std::uint32_t timeline = checkpoint.progress.read.timeline;
  const bool all_ended = checkpoint.oldest_open == checkpoint.progress.read.end;
  const TrailBinding trail = checkpoint.trail.value_or(TrailBinding{});
  return {.startup = place(checkpoint.startup),
          .recovery = place({all_ended ? timeline : checkpoint.restart.timeline, checkpoint.oldest_open}),
          .current = place(checkpoint.progress.read.point()),
          .oldest_needed = place(checkpoint.oldest_log_needed(br)),
          .bounded_recovery = br ? std::optional{place(br->position.point())} : std::nullopt,
          .recovery_time = checkpoint.oldest_began,
          .current_time = checkpoint.progress.source_time,
          .bounded_recovery_time = br ? br->taken : Timestamp{},
          .written = checkpoint.written,
          .trail = trail.name,
          .trail_end = trail.durable.end,
          .trail_file_bytes = trail.file_bytes,
          .slot = registered_slot(home, group)};
}

}  // namespace redogate::extract
