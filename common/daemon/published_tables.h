// The tables that an extract captures at present, for the replicats of its home to check their targets against at
// their start. It is advice: a change is always applied by the definition in the trail.
#pragma once

#include "common/change/table_definition.h"
#include "common/daemon/home.h"

namespace redogate {

void publish_tables(const Home& home, std::uint64_t trail_id, const std::vector<TablePointer>& tables);
// Nothing if there is no such file, or a damaged one.
std::optional<std::vector<TableDefinition>> read_published_tables(const Home& home, std::uint64_t trail_id);

}  // namespace redogate
