#pragma once

#include "replicat/targets/interface/inspector.h"
#include "replicat/targets/mysql/checkpoint_row.h"

namespace redogate::replicat::mysql {

std::unique_ptr<RowInspector> make_inspector(Client& client, SqlSession& sql);

}  // namespace redogate::replicat::mysql
