// The kind of source that reads the binlog of MySQL or MariaDB.
#pragma once

#include "extract/sources/source.h"

namespace redogate::extract {

const SourceKind& mysql_kind();

}  // namespace redogate::extract
