#include "extract/sources/postgres_wal/recovery/recovery.h"

#include <fmt/core.h>

#include "common/daemon/log.h"
#include "extract/sources/postgres_wal/recovery/page_file.h"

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

void try_bounded_recovery(const WalState& state, const Settings& settings, BoundedRecovery& saved, Recovery& recovery) {
  try {
    const auto summary = saved.read_summary();
    if (!summary) {
      recovery.br_problem = fmt::format("there is no BR checkpoint in {}", saved.folder().string());
      return;
    }
    const ReadPosition position = read_position_of(*summary);
    if (position.point() < state.restart) {
      saved.mark_as_useless();
      return;
    }
    if (!state.can_resume_at(position)) {
      throw Error{Code::kBoundedRecoveryUnusable, "it is newer than the checkpoint file", ""};
    }
    CaptureStart start = load_capture(saved).value();
    check_redo_points(start.progress, start.transactions);
    check_tables_unchanged(start, settings.extract.tables);
    if (settings.large_objects == true && !start.progress.follows_large_objects)
      throw Error{Code::kBoundedRecoveryUnusable, "it was taken without GETLARGEOBJECTS", ""};
    recovery = {std::move(start), {state.resume_point(position), summary}, ""};
  } catch (const Error& error) {
    if (error.code() == Code::kNewerFormat) throw;
    recovery.chosen.br_is_unusable = true;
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

CaptureStart normal_start(const WalState& state) {
  CaptureStart start{state.progress, dictionary_of(state), state.progress.read.end};
  start.progress.read = {.timeline = state.restart.timeline, .end = state.restart.lsn};
  start.progress.source_time = state.oldest_began;
  return start;
}

}  // namespace

Recovery recover(const WalState& state, const SourceContext& context) {
  const Settings& settings = context.daemon.settings();
  Recovery recovery;
  if (settings.extract.bounded_recovery.enabled) try_bounded_recovery(state, settings, context.saved, recovery);
  const ReadPosition& reached = state.progress.read;
  if (const std::optional<BrSummary>& br = recovery.chosen.br) {
    log_info(
        Code::kRecovery,
        fmt::format("bounded recovery: resuming at {} with {} open transaction(s); {} bytes of log to read again",
                    state.place_of(read_position_of(*br).point()).text, br->transactions, reached.end - br->position));
  } else {
    recovery.capture = normal_start(state);
    recovery.capture->pages = read_page_file(context.files, page_file_of(context.daemon.home(), settings.group), state);
    recovery.chosen.reads_from = state.restart;
    log_info(Code::kRecovery,
             fmt::format("normal recovery: rereading from {}, the redo point before the oldest open transaction; {} "
                         "bytes of log to read again",
                         state.place_of(state.restart).text, reached.end - state.restart.lsn));
  }
  CaptureStart& start = recovery.capture.value();
  start.snapshot = state.snapshot;
  start.overrides = state.overrides;
  start.filter = context.filter;
  start.last_in_trail = std::max(context.last_in_all_trails, Csn{reached.timeline, reached.last_record});
  return recovery;
}

}  // namespace redogate::extract
