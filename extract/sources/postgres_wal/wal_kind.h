// PostgreSQL's physical WAL as a kind of source.
#pragma once

#include "extract/sources/source.h"

namespace redogate::extract {

const SourceKind& postgres_wal_kind();

}  // namespace redogate::extract
