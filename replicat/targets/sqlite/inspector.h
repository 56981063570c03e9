#pragma once

#include "replicat/targets/interface/inspector.h"
#include "replicat/targets/sqlite/database.h"

namespace redogate::replicat::sqlite {

inline constexpr const char* kCreateNotesTable =
    "CREATE TABLE IF NOT EXISTS redogate_loads (scope TEXT, name TEXT, value TEXT NOT NULL, PRIMARY KEY (scope, name))";

std::unique_ptr<RowInspector> make_inspector(const Database& database, SqlSession& sql);

}  // namespace redogate::replicat::sqlite
