// A TRUNCATE on a PostgreSQL target.
#pragma once

#include "replicat/targets/postgres/table.h"

namespace redogate::replicat {

// `may_delete` says that foreign keys are off. Throws SqlError.
void remove_all_rows(postgres::Connection& connection, std::span<TargetTable* const> tables, bool may_delete);

}  // namespace redogate::replicat
