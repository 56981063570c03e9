// Which statement applies a step at the least cost to the server.
#pragma once

#include "replicat/targets/postgres/table.h"

namespace redogate::replicat {

StatementKind choose_statement(const Step& step);

}  // namespace redogate::replicat
