// What UNDO takes from an extract's trails.
#pragma once

#include "extract/sources/postgres_wal/recovery/wal_state.h"
#include "extract/sources/postgres_wal/undo/undo_script.h"

namespace redogate::extract {

struct TrailSurvey {
  CommitRange range;        // The request's. With an xid that the trails have, it is narrowed to that one's CSN.
  std::optional<Lsn> stop;  // No transaction of the range commits after this.
  Lsn covers_from;          // The trails tell of all that committed from here,
  Lsn covers_to;            // to just before here.
  bool covers_range = false;
  Obstacles obstacles;  // DDL, truncates and large objects.
};

// `chosen` has the tables that the request is for.
TrailSurvey survey_trails(const UndoContext& context, const WalState& state, const UndoRequest& request,
                          Relations& chosen);

// The first of the chosen tables of which the parameters keep something out of the trail, or change it.
std::optional<TableName> table_not_wholly_captured(const Settings& settings, const Dictionary& dictionary,
                                                   Relations& chosen);

void read_changes_from_trail(const UndoContext& context, const CommitRange& range, Relations& chosen,
                             UndoScript& script);

}  // namespace redogate::extract
