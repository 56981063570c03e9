// Naming and finding a table in PostgreSQL.
#pragma once

#include "common/change/table_definition.h"
#include "common/postgres/connection.h"

namespace redogate::postgres {

std::string quoted_name(const TableName& table);
bool has_table(Connection& connection, const TableName& table);

}  // namespace redogate::postgres
