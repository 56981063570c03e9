// PostgreSQL through a logical slot and pgoutput, for servers whose WAL is out of reach.
#pragma once

#include "extract/sources/source.h"

namespace redogate::extract {

const SourceKind& postgres_logical_kind();

}  // namespace redogate::extract
