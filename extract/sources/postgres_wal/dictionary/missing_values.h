// What the rows that are older than a column hold in it: pg_attribute.attmissingval.
//
// ADD EXTRACT can ask the server only for the text of such a value, and that text goes stale when an enum's label is
// renamed or a composite's fields change. So it is "pinned" to what cannot change: each label is replaced by its OID,
// and a composite gets a place for each field that it ever had, dropped ones too. It is turned back into text when
// used.
#pragma once

#include "extract/sources/postgres_wal/datum/stored_type.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

// Both throw Malformed.
std::string carried_missing_value(const StoredType& type, Bytes kept);
std::vector<std::string> pinned_attribute_rows(const Dictionary& dictionary);  // To replace the rows not yet pinned.

}  // namespace redogate::extract
