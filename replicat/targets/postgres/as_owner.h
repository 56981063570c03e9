// DDL with the rights of its object's owner. Both functions need an open transaction, and throw SqlError.
#pragma once

#include "common/postgres/connection.h"

namespace redogate::replicat {

// Creates a role that is missing, with no login and no password.
void ensure_role(postgres::Connection& connection, const std::string& role);

// What the statements create belongs to `role`, and the code that they evaluate has its rights only. A right that the
// statements themselves need and the role lacks is lent for their duration; but what only a superuser may do fails.
// They run in a subtransaction, and what they set is put back. After a failure, roll back.
// A REFRESH gets no loans: the source may never have run it with the views as they are now.
enum class Lending : bool { kNone, kWhatIsLacking };
void run_as_owner(postgres::Connection& connection, const std::string& role, const std::string& statements,
                  Lending lending = Lending::kWhatIsLacking);

}  // namespace redogate::replicat
