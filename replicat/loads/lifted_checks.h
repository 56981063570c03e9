// The source's old rows may break a NOT VALID check, and a target that has the check would refuse them as new ones. So
// it is dropped while rows are copied. The same transaction notes in the target how to add it again, and the note goes
// only with the transaction that does so. After a kill, the next copy finds it.
#pragma once

#include "replicat/loads/side_session.h"

namespace redogate::replicat {

void restore_lifted_checks(SideSession& session);
void with_checks_lifted(SideSession& session, const std::vector<TableName>& tables, const std::function<void()>& copy);

}  // namespace redogate::replicat
