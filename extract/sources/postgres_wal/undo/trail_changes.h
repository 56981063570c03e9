// What UNDO takes from an extract's trails.
#pragma once

#include "extract/sources/postgres_wal/recovery/wal_state.h"
#include "extract/sources/postgres_wal/undo/undo_script.h"

namespace redogate::extract {

struct TrailSurvey {
  CommitRange range;        // The request's. With an xid that the trails have, it is narrowed to that one's CSN.
  std::optional<Lsn> stop;  // No transaction of the range commits after this.
  Obstacles obstacles;      // DDL, truncates and large objects.
};

// `chosen` has the tables that the request is for.
TrailSurvey survey_trails(const UndoContext& context, const UndoRequest& request, Relations& chosen);

// Why the trail cannot be trusted to have all of the range's changes to the chosen tables; empty if it can.
std::string doubt_about_trail(const UndoContext& context, const WalState& state, const TrailSurvey& survey,
                              const Dictionary& present, Relations& chosen);

void read_changes_from_trail(const UndoContext& context, const CommitRange& range, Relations& chosen,
                             UndoScript& script);

}  // namespace redogate::extract
