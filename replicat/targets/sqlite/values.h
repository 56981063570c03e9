// PostgreSQL's values as SQLite's: integers, reals and blobs where those are exact, and otherwise PostgreSQL's text.
#pragma once

#include "common/change/row_image.h"
#include "common/change/table_definition.h"
#include "replicat/targets/sqlite/database.h"

namespace redogate::replicat::sqlite {

// What a column turns a value into, by its declared type.
enum class Affinity : std::uint8_t { kNone, kText, kReal, kNumeric };

Affinity affinity_of(std::string_view declared_type, bool strict_table);
std::string_view declared_type_for(ValueType type);

// Throws a Refusal for a number that the column would round, and for text that it would turn into another number.
void bind_value(Statement& statement, const ColumnDefinition& column, Affinity affinity, Value value);

}  // namespace redogate::replicat::sqlite
