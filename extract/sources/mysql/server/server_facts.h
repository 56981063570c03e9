// What the extract asks of the source by SQL.
#pragma once

#include "common/mysql/connection.h"
#include "extract/sources/mysql/events/gtid_set.h"
#include "extract/sources/mysql/schema/statement.h"

namespace redogate::extract::binlog {

GtidSet ask_logged(mysql::Connection& connection);
bool may_be_replica(mysql::Connection& connection);
Names ask_prepared(mysql::Connection& connection);  // The names of XA transactions.

// Nothing if it is gone, or the user may not see it. One whose definition cannot be read has no columns.
std::optional<Table> read_table(mysql::Connection& connection, const TableName& name);
// Of the tables that are not wanted it has only the names.
Catalog read_catalog(mysql::Connection& connection, const std::function<bool(const TableName&)>& is_wanted);
bool has_same_design(Table one, const Table& other);  // Whatever their counters say.

// Calls `take_place` between two readings that agree, and returns the second.
Catalog read_catalog_around(mysql::Connection& connection, const std::function<bool(const TableName&)>& is_wanted,
                            const std::function<void()>& take_place);

}  // namespace redogate::extract::binlog
