// DDL on a SQLite target, as far as SQLite can express it.
#pragma once

#include "replicat/targets/interface/target.h"
#include "replicat/targets/sqlite/database.h"

namespace redogate::replicat::sqlite {

// In an open transaction, with no table bound. Returns what became of it. After a Refusal all is as it was before.
DdlOutcome run_ddl(const Database& database, const MappedDdl& ddl);

bool has_table(const Database& database, const std::string& name);

}  // namespace redogate::replicat::sqlite
