// What a table's indexes mean for finding its rows, and for the order of its changes.
#pragma once

#include <map>

#include "replicat/targets/postgres/table.h"

namespace redogate::replicat {

using PlacesByNumber = std::map<std::int64_t, std::uint16_t>;  // From attnum to the place among the source's columns.

// Adds the places of a list of numbers, once each. It stops at a column that the source lacks, and is then false.
bool read_places(const std::string& numbers, const PlacesByNumber& places, Columns& columns);

// For a table whose columns are bound. Returns the most that the indexes allow.
ReorderPolicy examine_indexes(postgres::Connection& connection, const PlacesByNumber& places,
                              bool commits_in_source_order, PostgresTable& table);

}  // namespace redogate::replicat
