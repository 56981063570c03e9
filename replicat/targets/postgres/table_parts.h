#pragma once

#include "replicat/targets/interface/inspector.h"

namespace redogate::replicat {

std::vector<TablePart> read_table_parts(Inspector& inspector, const TableName& table);

}  // namespace redogate::replicat
