// The tables that an extract captures at present, for the replicats of its home to check their targets against at
// their start. It is advice: a change is always applied by the definition in the trail.
#pragma once

#include "common/change/table_definition.h"
#include "common/daemon/home.h"

namespace redogate {

struct PublishedTables {
  std::vector<TableDefinition> tables;
  // The trail carries DDL. The target then follows the source, and may be ahead of this list or behind it.
  bool with_ddl = false;
};

void publish_tables(const Home& home, std::uint64_t trail_id, const std::vector<TablePointer>& tables, bool with_ddl);
// Nothing if there is no such file, or a damaged one.
std::optional<PublishedTables> read_published_tables(const Home& home, std::uint64_t trail_id);

}  // namespace redogate
