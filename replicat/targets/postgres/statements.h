// The SQL for a table's rows. Values are always parameters: of one row, or arrays with a set of rows.
#pragma once

#include "replicat/targets/postgres/table.h"

namespace redogate::replicat {

PostgresStatement build_statement(const PostgresTable& table, StatementKind kind, const Columns& columns,
                                  const Columns& unknown = {});
bool is_for_set(StatementKind kind);  // Its parameters are arrays.
TableAccess::Use use_of(const PostgresTable& table, StatementKind kind, const Columns& columns);

// It touches as many rows as `statement`, and returns what WrittenRows needs if that inserts or updates them.
std::string through_gate(const PostgresTable& table, const std::string& statement,
                         const std::vector<std::string>& arguments, bool writes_rows);

// If the server finds that a statement would alter a value, the statement casts that column's mark to an integer. It
// so fails with this SQLSTATE, and the message quotes the mark in whatever language it is.
inline constexpr std::string_view kAlterationState = "22P02";  // invalid_text_representation
std::string alteration_mark(std::size_t column);

}  // namespace redogate::replicat
