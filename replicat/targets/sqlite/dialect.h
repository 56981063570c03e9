#pragma once

#include "replicat/targets/interface/sql_dialect.h"

namespace redogate::replicat::sqlite {

const SqlDialect& dialect();

}  // namespace redogate::replicat::sqlite
