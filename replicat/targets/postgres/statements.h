// The SQL for a table's rows. Values are always parameters: of one row, or arrays with a set of rows.
#pragma once

#include "replicat/targets/postgres/table.h"

namespace redogate::replicat {

PostgresStatement build_statement(const PostgresTable& table, StatementKind kind, const Columns& columns);
TableAccess::Use use_of(const PostgresTable& table, StatementKind kind, const Columns& columns);

// It touches as many rows as `statement`, and returns what WrittenRows needs if that inserts or updates them.
std::string through_gate(const PostgresTable& table, const std::string& statement,
                         const std::vector<std::string>& arguments, bool writes_rows);

// A statement fails with this in its message if the server finds that it would alter a value of that column.
std::string alteration_mark(std::size_t column);

}  // namespace redogate::replicat
