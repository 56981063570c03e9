#include "extract/sources/postgres_wal/recovery/rewind.h"

#include <fmt/core.h>

#include "common/daemon/log.h"

namespace redogate::extract {
namespace {

// Returns the first record of the oldest transaction that was prepared at the fork and has been forgotten since.
Lsn rewind(Progress& progress, LogPoint fork) {
  Lsn needed = fork.lsn;
  for (const EndedPrepared& ended : progress.ended_prepared) {
    if (ended.prepared < fork.lsn && ended.ended >= fork.lsn) needed = std::min(needed, ended.first);
  }
  progress.read = {.timeline = fork.timeline, .end = fork.lsn};
  std::erase_if(progress.redo_points, [&](LogPoint point) { return point.lsn > fork.lsn; });
  std::erase_if(progress.catalog_files, [&](const CatalogFile& file) { return file.added >= fork.lsn; });
  for (CatalogFile& file : progress.catalog_files) {
    if (file.dropped >= fork.lsn) file.dropped = CatalogFile::kNotDropped;
  }
  return needed;
}

std::optional<BrSnapshot> rewound(CaptureStart start, LogPoint fork) {
  const Lsn needed = rewind(start.progress, fork);
  if (needed < fork.lsn) return std::nullopt;
  const bool is_undone = start.dictionary.undo_since(fork.lsn);
  if (!is_undone) return std::nullopt;
  start.pages.go_back_to(fork.lsn);
  BrSnapshot snapshot{{to_blob(start.progress), to_blob(start.dictionary), start.pages.save()}};
  for (RestoredTransaction& open : start.transactions) {  // A promotion ends all the others.
    if (open.facts.is_prepared() && open.facts.prepared_at < fork.lsn)
      snapshot.transactions.push_back({open.facts, open.queue.seal()});
  }
  return snapshot;
}

}  // namespace

WalState rewound(WalState state, LogPoint fork) {
  state.oldest_open = std::min(state.oldest_open, rewind(state.progress, fork));
  state.restart = state.progress.redo_point_at_or_before(state.oldest_open);
  Dictionary dictionary = dictionary_of(state);
  const bool is_undone = dictionary.undo_since(fork.lsn);
  if (!is_undone || state.restart == LogPoint{} || state.snapshot.durable_at > fork.lsn) {
    throw Error{Code::kTimeline,
                fmt::format("the new primary left timeline {} at LSN {}, which is further back than the extract can go",
                            fork.timeline, to_string(fork.lsn)),
                "Run ALTER EXTRACT with BEGIN NOW, and load the target afresh."};
  }
  state.dictionary = to_blob(dictionary);
  std::erase_if(state.overrides, [&](const Override& override) { return override.position > fork.lsn; });
  return state;
}

void rewind_bounded_recovery(BoundedRecovery& saved, LogPoint fork, std::string_view restart) {
  std::optional<BrSnapshot> snapshot;
  try {
    const auto summary = saved.read_summary();
    if (!summary || read_position_of(*summary).point() <= fork) return;
    snapshot = rewound(load_capture(saved).value(), fork);
  } catch (const Error& error) {
    if (may_be_whole_despite(error)) {
      throw Error{error.code(), fmt::format("the BR checkpoint cannot be taken back to the fork: {}", error.cause()),
                  fmt::format("{} Then start the extract again. Or move {} away for good, but only if all the log from "
                              "{} on is still there.",
                              error.next_step(), saved.folder().string(), restart)};
    }
    log_warning(Code::kBoundedRecoveryUnusable, error.what());
  }
  if (snapshot) {
    saved.save(std::move(*snapshot));
    return;
  }
  log_warning(Code::kBoundedRecoveryUnusable,
              fmt::format("the BR checkpoint in {} is removed: it cannot be taken back to the fork at LSN {}",
                          saved.folder().string(), to_string(fork.lsn)));
  saved.remove_all();
}

}  // namespace redogate::extract
