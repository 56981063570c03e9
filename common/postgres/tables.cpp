#include "common/postgres/tables.h"

#include "common/base/text.h"

namespace redogate::postgres {

std::string quoted_name(const TableName& table) { return enclose(table.schema, '"') + '.' + enclose(table.table, '"'); }

bool has_table(Connection& connection, const TableName& table) {
  return connection
             .query("SELECT FROM pg_catalog.pg_tables WHERE schemaname = $1 AND tablename = $2",
                    {table.schema, table.table})
             .rows() > 0;
}

}  // namespace redogate::postgres
