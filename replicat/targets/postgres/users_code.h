// Under IGNOREOWNERS no owner's rights are there to run a user's code with, so what would have rows run it is refused.
#pragma once

#include "common/postgres/connection.h"
#include "replicat/targets/interface/object_stores.h"

namespace redogate::replicat {

bool is_run_by_rows(const Definition& definition);  // Its expressions, as they are written.

// Each throws SqlError. The first goes by what the statement names; the second looks at its table afterwards.
void refuse_users_functions(postgres::Connection& connection, const MappedDdl& ddl);
void refuse_firing_for_replicas(postgres::Connection& connection, const MappedDdl& ddl);

void refuse_users_functions_behind(postgres::Connection& connection, const TableName& view);  // Before a REFRESH.

}  // namespace redogate::replicat
