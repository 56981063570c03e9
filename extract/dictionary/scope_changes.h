// DDL can take a table out of capture, or bring one in, without touching a row. Neither may pass in silence.
#pragma once

#include "extract/dictionary/relations.h"

namespace redogate::extract {

// Puts a catalog row, and returns what the operator should know of the tables that this takes out or brings in,
// or of a composite type that it takes a field from. Throws if a new name would bring a column in or take one out.
std::vector<std::string> put_and_watch_scope(Dictionary& dictionary, const Relations& relations, Catalog catalog,
                                             Bytes row, bool with_ddl);

// Before that row is removed. The partition's rows leave their parent, and no change says so.
std::optional<std::string> lost_partition_warning(const Dictionary& dictionary, const Relations& relations,
                                                  const InheritsRow& link);

}  // namespace redogate::extract
