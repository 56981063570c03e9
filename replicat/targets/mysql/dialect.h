#pragma once

#include <memory>

#include "replicat/targets/interface/sql_dialect.h"

namespace redogate::replicat::mysql {

std::unique_ptr<SqlDialect> make_dialect(std::string database, CheckpointTables tables);

}  // namespace redogate::replicat::mysql
