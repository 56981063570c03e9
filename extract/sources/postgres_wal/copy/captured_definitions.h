// The objects that the TABLE and SEQUENCE parameters take in, for a first copy.
#pragma once

#include "common/change/definition.h"
#include "extract/sources/postgres_wal/dictionary/relations.h"

namespace redogate::extract {

// As SourceSnapshot::definitions() has them.
std::vector<Ddl> captured_definitions(std::vector<Definition> all, const Dictionary& dictionary,
                                      const TableSelection& selection);

}  // namespace redogate::extract
