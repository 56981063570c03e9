// The SQL for a table's rows. Values are always parameters: of one row, or arrays with a set of rows.
#pragma once

#include "replicat/targets/postgres/table.h"

namespace redogate::replicat {

// Built once for each list of columns to write. The reference stays good until forget_rare_statements().
PostgresStatement& statement_for(PostgresTable& table, StatementKind kind, const Columns& columns);
void forget_rare_statements(PostgresTable& table);

std::string truncate_statement(std::span<TargetTable* const> tables);

}  // namespace redogate::replicat
