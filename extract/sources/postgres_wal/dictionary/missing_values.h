// What the rows that are older than a column hold in it.
//
// ADD EXTRACT can ask the server only for the text of such a value. Labels and fields may change later, so that text is
// pinned: a label gives way to its OID, and a composite gets a place for each field that it ever had.
#pragma once

#include "extract/sources/postgres_wal/datum/stored_type.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

// Both throw Malformed.
std::string carried_missing_value(const StoredType& type, Bytes kept);
std::vector<std::string> pinned_attribute_rows(const Dictionary& dictionary);  // In place of those that are not yet.

}  // namespace redogate::extract
