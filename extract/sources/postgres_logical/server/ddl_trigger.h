// The event trigger that puts DDL into the stream.
//
// After each statement it writes the catalog rows of the objects concerned into a published table, and deletes them
// again. So they arrive in that transaction, among its rows, or not at all. No text of a statement is trusted, and only
// the trigger's owner can write to the table. It also publishes a new table that is still empty, and withdraws one that
// has lost its replica identity. If anything fails, it says so in the table, and lets the user's statement pass.
#pragma once

#include "common/postgres/connection.h"
#include "extract/sources/postgres_logical/server/own_objects.h"

namespace redogate::extract::logical {

// In place of any earlier one.
void install_ddl_trigger(postgres::Connection& connection, const OwnObjects& objects, const TableSelection& tables);
void remove_ddl_trigger(postgres::Connection& connection, const OwnObjects& objects);

}  // namespace redogate::extract::logical
