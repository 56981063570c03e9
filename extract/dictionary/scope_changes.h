// DDL can take a table out of capture, or bring one in, without touching a row. Neither may pass in silence.
#pragma once

#include "extract/dictionary/relations.h"

namespace redogate::extract {

// Puts a catalog row, and returns what the operator should know of the tables that this takes out or brings in,
// or of a composite type that it takes a field from.
std::vector<std::string> put_and_watch_scope(Dictionary& dictionary, const Relations& relations, Catalog catalog,
                                             Bytes row, bool with_ddl);

}  // namespace redogate::extract
