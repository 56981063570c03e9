// DDL and sequences on a PostgreSQL target. All need an open transaction, and throw SqlError.
#pragma once

#include "common/postgres/connection.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

// Returns what became of it. After a failure the transaction is as it was before.
DdlOutcome run_ddl(postgres::Connection& connection, const MappedDdl& ddl, bool ignores_owners);

// False if the target has no such sequence.
bool refresh_materialized_view(postgres::Connection& connection, const TableName& name, bool with_data,
                               bool ignores_owners);
bool set_sequence(postgres::Connection& connection, const SequenceValue& sequence, const TableName& name,
                  const TableName& owner);
std::vector<TableName> tables_using_sequence(postgres::Connection& connection, const TableName& sequence);

// 'r', 'p' and so on; 0 if there is nothing of that name.
char kind_of_relation(postgres::Connection& connection, const TableName& name);

}  // namespace redogate::replicat
