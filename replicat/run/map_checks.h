// Checks MAP statements against the target, so that a mistake shows at the start and not at the first record.
#pragma once

#include "common/params/settings.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

// Throws for a table or schema that a MAP names outright and the target lacks.
void check_map_targets(const ReplicatSettings& settings, bool expects_ddl, Target& target);

// Compares the source's present tables with their targets. A misfit is a warning where a wildcard maps the table,
// which may never be written to, or where a backlog or replicated DDL may explain it. Otherwise it is thrown.
void check_map_columns(const ReplicatSettings& settings, const std::vector<TableDefinition>& tables, bool may_differ,
                       Target& target, const Environment& environment);

}  // namespace redogate::replicat
