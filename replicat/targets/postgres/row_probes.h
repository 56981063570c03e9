// The statements of conflict detection. They are rare and differ from row to row, so they are not prepared.
#pragma once

#include "replicat/targets/postgres/table.h"

namespace redogate::replicat {

// As those of a Target, but they throw SqlError.
std::optional<std::vector<int>> compare_row(postgres::Connection& connection, const PostgresTable& table, Bytes locator,
                                            std::span<const Probe> probes);
// Its result is for WrittenRows.
postgres::Result add_to_column(postgres::Connection& connection, const PostgresTable& table, Bytes locator,
                               std::uint16_t column, Value before, Value after);

// Its result is in the binary format.
postgres::Result select_by_key(postgres::Connection& connection, const PostgresTable& table, Bytes locator,
                               const std::string& list);

}  // namespace redogate::replicat
