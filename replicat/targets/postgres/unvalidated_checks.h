// The NOT VALID constraints that bear on some tables: their own, those that they inherit, and those of their domains.
#pragma once

#include "replicat/targets/interface/sql_session.h"

namespace redogate::replicat {

std::vector<UnvalidatedCheck> ask_unvalidated_checks(SqlSession& session, const std::vector<TableName>& tables);

}  // namespace redogate::replicat
