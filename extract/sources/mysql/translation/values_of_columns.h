// What DDL does to the values of the rows that a table has.
#pragma once

#include "extract/sources/mysql/schema/catalog.h"
#include "extract/sources/mysql/values/shared_names.h"

namespace redogate::extract::binlog {

// As a row image has it. Its inner nothing is NULL, and its outer one says that it cannot be known.
using KnownValue = std::optional<std::optional<std::string>>;

KnownValue value_of_default(const Column& column, const ValueWriter& writer);
KnownValue value_of_older_rows(const Column& added, const ValueWriter& writer);
bool keeps_values(const Column& before, const Column& after, bool is_strict);

std::string sql_constant(const ColumnType& type, Bytes value);  // In PostgreSQL's SQL.
bool is_valid_in_postgres(const ColumnType& type, Bytes value);

}  // namespace redogate::extract::binlog
