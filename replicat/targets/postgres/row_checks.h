// A table's checks and its bounds as a partition, as a condition by which a row can be tested without writing it.
#pragma once

#include "replicat/targets/postgres/indexes.h"

namespace redogate::replicat {

// Adds to the table's `checks` and `tested`. False if some check cannot be tested by the source's values alone.
bool read_row_checks(postgres::Connection& connection, const PlacesByNumber& places, PostgresTable& table);

}  // namespace redogate::replicat
