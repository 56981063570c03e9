#include "extract/run/recovery.h"

#include <fmt/core.h>

#include "common/daemon/log.h"

namespace redogate::extract {
namespace {

// The rows of unwanted tables were never queued, so a transaction that has some cannot serve wider TABLE statements.
void check_tables_unchanged(const CaptureStart& start, const TableSelection& tables) {
  Relations relations{start.dictionary, tables};
  for (const RestoredTransaction& open : start.transactions) {
    for (const Oid table : open.facts.passed_over) {
      const Relation* relation = relations.with_oid(table);
      if (relation == nullptr || relation->role != Relation::Role::kCaptured) continue;
      throw Error{Code::kBoundedRecoveryUnusable,
                  fmt::format("it lacks the rows of {} in open transaction {}, since that table was not captured then",
                              to_string(relation->name), widen(open.facts.xid, start.progress.recent_xid)),
                  ""};
    }
  }
}

void try_bounded_recovery(const Checkpoint& checkpoint, const Settings& settings, BoundedRecovery& saved,
                          Recovery& recovery) {
  try {
    const auto summary = saved.read_summary();
    if (!summary) {
      recovery.br_problem = fmt::format("there is no BR checkpoint in {}", saved.folder().string());
      return;
    }
    if (summary->position.point() < checkpoint.restart) {
      saved.mark_as_useless();
      return;
    }
    if (!checkpoint.can_resume_at(summary->position)) {
      throw Error{Code::kBoundedRecoveryUnusable, "it is newer than the checkpoint file", ""};
    }
    CaptureStart start = saved.load().value();
    check_redo_points(start.progress, start.transactions);
    check_tables_unchanged(start, settings.extract.tables);
    if (settings.large_objects == true && !start.progress.follows_large_objects)
      throw Error{Code::kBoundedRecoveryUnusable, "it was taken without GETLARGEOBJECTS", ""};
    recovery = {std::move(start), checkpoint.resume_point(summary->position), summary, ""};
  } catch (const Error& error) {
    if (error.code() == Code::kNewerFormat) throw;
    recovery.br_is_unusable = true;
    if (may_be_whole_despite(error)) {
      recovery.br_remedy = error.next_step();
    } else {
      saved.mark_as_useless();
    }
    recovery.br_problem =
        fmt::format("the BR checkpoint in {} is unusable: {}", saved.folder().string(), error.cause());
    log_warning(Code::kBoundedRecoveryUnusable, recovery.br_problem + ". Falling back to normal recovery");
  }
}

CaptureStart normal_start(const Checkpoint& checkpoint) {
  CaptureStart start{checkpoint.progress, dictionary_of(checkpoint), checkpoint.progress.read.end};
  start.progress.read = {.timeline = checkpoint.restart.timeline, .end = checkpoint.restart.lsn};
  start.progress.source_time = checkpoint.oldest_began;
  return start;
}

}  // namespace

Recovery recover(const Checkpoint& checkpoint, const Settings& settings, BoundedRecovery& saved, TrailSet& trails) {
  Recovery recovery;
  if (settings.extract.bounded_recovery.enabled) try_bounded_recovery(checkpoint, settings, saved, recovery);
  const ReadPosition& reached = checkpoint.progress.read;
  if (recovery.br) {
    log_info(Code::kRecovery,
             fmt::format("bounded recovery: resuming at {} with {} open transaction(s); {} bytes of log to read again",
                         checkpoint.describe(recovery.br->position.point()), recovery.br->transactions,
                         reached.end - recovery.br->position.end));
  } else {
    recovery.start = normal_start(checkpoint);
    recovery.read_from = checkpoint.restart;
    log_info(Code::kRecovery,
             fmt::format("normal recovery: rereading from {}, the redo point before the oldest open transaction; {} "
                         "bytes of log to read again",
                         checkpoint.describe(checkpoint.restart), reached.end - checkpoint.restart.lsn));
  }
  CaptureStart& start = recovery.start.value();
  start.snapshot = checkpoint.snapshot;
  start.overrides = checkpoint.overrides;
  if (trails.flush() == checkpoint.last_durable_commit()) start.filter = checkpoint.filter;
  start.last_in_trail = std::max(trails.last_in_all(), Csn{reached.timeline, reached.last_record});
  return recovery;
}

}  // namespace redogate::extract
