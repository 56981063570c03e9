// Has the server read an object's SQL and print it again. Versions print one object differently, and so does one server
// after reading its own text; but what it prints then no longer depends on who wrote the text.
//
// The object is made in a schema apart, on an empty look-alike of its table. So no row is read, and no lock is taken
// that a writer would wait for.
#pragma once

#include "common/postgres/connection.h"
#include "replicat/targets/interface/schema_inspector.h"

namespace redogate::replicat {

bool can_be_tried(const Definition& definition);

// In a transaction, which the caller must roll back. `own_schema` serves if no schema may be created. Throws SqlError.
Aspects run_trial(postgres::Connection& connection, const Definition& definition, const NameMapper& names,
                  const std::string& owner, const std::string& own_schema);

}  // namespace redogate::replicat
