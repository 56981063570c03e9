// The SQL for a table's rows. Values are always parameters: of one row, or arrays with a set of rows.
#pragma once

#include "replicat/targets/postgres/table.h"

namespace redogate::replicat {

PostgresStatement build_statement(const PostgresTable& table, StatementKind kind, const Columns& columns);

// If the server finds that a statement would alter a value, the statement casts that column's mark to an integer. It
// so fails with this SQLSTATE, and the message quotes the mark in whatever language it is.
inline constexpr std::string_view kAlterationState = "22P02";  // invalid_text_representation
std::string alteration_mark(std::size_t column);

// TRUNCATE refuses a table that one outside the list refers to, even with foreign keys off. DELETE does not.
std::string outside_reference_query(std::span<TargetTable* const> tables);
std::string emptying_statements(std::span<TargetTable* const> tables, bool by_delete);

}  // namespace redogate::replicat
