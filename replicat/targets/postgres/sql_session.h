#pragma once

#include "replicat/targets/interface/target.h"
#include "replicat/targets/postgres/checkpoint_row.h"

namespace redogate::replicat {

std::unique_ptr<SqlSession> make_sql_session(postgres::Connection& connection, CheckpointRow& checkpoint);

}  // namespace redogate::replicat
