// The types whose values are OIDs and whose text is names: the reg* family, and aclitem.
#pragma once

#include "extract/sources/postgres_wal/datum/stored_type.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

// It prints as the server does with the search path `public`, and is right until the dictionary changes. Null for
// any other type.
NamePrinter find_name_printer(Oid type, const Dictionary& dictionary);

}  // namespace redogate::extract
