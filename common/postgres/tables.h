// Naming and finding a table in PostgreSQL.
#pragma once

#include "common/change/table_definition.h"
#include "common/postgres/connection.h"

namespace redogate::postgres {

// With these, a server prints values as the trail has them.
inline constexpr const char* kTextSettings =
    "SET timezone = 'UTC'; SET datestyle = 'ISO'; SET intervalstyle = 'postgres'; SET extra_float_digits = 1; "
    "SET bytea_output = 'hex'; SET lc_monetary = 'C'";

std::string quoted_name(const TableName& table);
bool has_table(Connection& connection, const TableName& table);

}  // namespace redogate::postgres
