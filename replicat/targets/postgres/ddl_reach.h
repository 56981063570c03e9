// Which tables of a PostgreSQL target have to be bound anew after DDL.
#pragma once

#include "common/postgres/connection.h"
#include "replicat/targets/interface/table_catalog.h"

namespace redogate::replicat {

// See TableCatalog::tables_reached_by.
std::optional<std::set<TableName>> find_tables_reached_by(postgres::Connection& connection,
                                                          std::string_view object_type, const TableName& name);

}  // namespace redogate::replicat
