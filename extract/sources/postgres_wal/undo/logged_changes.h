// Reads a range's changes, with their whole old rows, from the log.
#pragma once

#include "extract/sources/postgres_wal/recovery/wal_state.h"
#include "extract/sources/postgres_wal/undo/log_stretch.h"
#include "extract/sources/postgres_wal/undo/undo_script.h"

namespace redogate::extract {

struct LoggedChangesRequest {
  const UndoContext& context;
  const WalState& state;
  const ReadableLog& log;
  const LogStretch& stretch;
  const CommitRange& range;
  const Dictionary& present;
  Relations& chosen;  // In that dictionary.
  bool is_for_all_tables;
};

// False if the log lacks a page.
bool read_changes_from_log(const LoggedChangesRequest& request, UndoScript& script);

}  // namespace redogate::extract
