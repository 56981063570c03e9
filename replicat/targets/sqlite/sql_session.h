#pragma once

#include "replicat/targets/interface/target.h"
#include "replicat/targets/sqlite/database.h"

namespace redogate::replicat::sqlite {

std::unique_ptr<SqlSession> make_sql_session(const Database& database, Target& target);

}  // namespace redogate::replicat::sqlite
