// What two databases must have in common after DDL, as lines that a failed test can show.
#pragma once

#include "tests/support/cluster.h"

namespace redogate::test {

// Of all users' schemas: each table with its rows' digest, column, constraint, index, type and sequence.
std::string schema_and_rows(const Database& database);

std::string dumped_schema(const Database& database);  // By its server's pg_dump, without the comments.

}  // namespace redogate::test
