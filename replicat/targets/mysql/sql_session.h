#pragma once

#include "replicat/targets/interface/sql_session.h"
#include "replicat/targets/mysql/ddl_runner.h"

namespace redogate::replicat::mysql {

std::unique_ptr<SqlSession> make_sql_session(Client& client, CheckpointRow& checkpoint, DdlWriter& ddl);

}  // namespace redogate::replicat::mysql
