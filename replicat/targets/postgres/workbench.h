#pragma once

#include "replicat/apply/workbench.h"
#include "replicat/targets/postgres/checkpoint_row.h"

namespace redogate::replicat {

std::unique_ptr<Workbench> make_workbench(postgres::Connection& connection, CheckpointRow& checkpoint);

}  // namespace redogate::replicat
