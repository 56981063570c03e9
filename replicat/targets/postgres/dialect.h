#pragma once

#include <memory>

#include "replicat/targets/interface/sql_dialect.h"

namespace redogate::replicat {

std::unique_ptr<SqlDialect> make_dialect(const TableName& checkpoints);

}  // namespace redogate::replicat
