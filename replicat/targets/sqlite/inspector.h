#pragma once

#include "replicat/apply/inspector.h"
#include "replicat/targets/sqlite/database.h"

namespace redogate::replicat::sqlite {

inline constexpr const char* kCreateNotesTable =
    "CREATE TABLE IF NOT EXISTS redogate_loads (scope TEXT, name TEXT, value TEXT NOT NULL, PRIMARY KEY (scope, name))";

std::unique_ptr<Inspector> make_inspector(const Database& database, Workbench& workbench);

}  // namespace redogate::replicat::sqlite
