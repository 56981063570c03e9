// Inserts rows with a binary COPY.
#pragma once

#include "replicat/targets/postgres/table.h"

namespace redogate::replicat {

bool has_binary_form(const PostgresTable& table, const Columns& columns, std::span<const Row> rows);  // Of all values.

// Runs `statement`, and returns how many rows the server took. Throws SqlError.
std::uint64_t copy_in(postgres::Connection& connection, const PostgresTable& table, const PostgresStatement& statement,
                      std::span<const Row> rows);

}  // namespace redogate::replicat
