// Redogate's tables in a PostgreSQL target: the checkpoint table, and two that are named after it.
#pragma once

#include "common/change/table_definition.h"
#include "common/postgres/connection.h"

namespace redogate::replicat {

inline constexpr const char* kFeedSchemaComment = "Created by Redogate for change tables";

TableName ranges_table(const TableName& checkpoints);  // What was committed ahead of a checkpoint.
TableName notes_table(const TableName& checkpoints);   // Which tables were loaded under which snapshot.

// It creates what is lacking of the other two as well.
void create_checkpoint_table(postgres::Connection& connection, const TableName& table);
bool add_postgres_checkpoint_table(const postgres::Login& login, const TableName& table);  // False if it was there.

}  // namespace redogate::replicat
