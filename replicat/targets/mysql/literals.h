// The source's values as constants for MySQL's columns. The server would round, pad or cut many a value without an
// error, so each is checked here.
#pragma once

#include "common/change/row_image.h"
#include "replicat/targets/mysql/client.h"

namespace redogate::replicat::mysql {

// Both throw a Refusal if the column would not give the value back as it is.
void append_literal(const ColumnDefinition& source, const Column& column, Value value, std::string& out);
// A condition that the column has just this value, whatever its collation takes for equal.
void append_match(const ColumnDefinition& source, const Column& column, Value value, std::string& out);

bool compares_exactly(const Column& column);  // By a plain =.

// The way back, from what a query gives for selection_of(). It is not captured if that cannot be told.
std::string selection_of(const Column& column);
void put_stored(const ColumnDefinition& source, const Column& column, Value stored, ByteBuffer& image);

}  // namespace redogate::replicat::mysql
