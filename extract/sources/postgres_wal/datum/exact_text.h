// Asks a server for a column's values as the trail has them. Its own text for xml and tsquery would read back as
// another value, so those are fetched in forms that lose nothing, and put in their places.
#pragma once

#include "common/base/bytes.h"
#include "common/change/table_definition.h"

namespace redogate::extract {

bool prints_inexactly(const ColumnDefinition& column);

// For such a column: an SQL expression of type text, and what its value stands for. The latter throws Malformed.
std::string exact_text_expression(const ColumnDefinition& column);
std::string exact_text(const ColumnDefinition& column, Bytes fetched);

}  // namespace redogate::extract
