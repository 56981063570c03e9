// The SQL for a table's rows. Values are always parameters: of one row, or arrays with a set of rows.
#pragma once

#include "replicat/targets/postgres/table.h"

namespace redogate::replicat {

PostgresStatement build_statement(const PostgresTable& table, StatementKind kind, const Columns& columns);

// A statement fails with this in its message if the server finds that it would alter a value of that column.
std::string alteration_mark(std::size_t column);

// TRUNCATE refuses a table that one outside the list refers to, even with foreign keys off. DELETE does not.
std::string outside_reference_query(std::span<TargetTable* const> tables);
std::string emptying_statements(std::span<TargetTable* const> tables, bool by_delete);

}  // namespace redogate::replicat
