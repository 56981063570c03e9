#include "extract/sources/kinds/source_kinds.h"

#include "extract/sources/postgres_wal/copy/exported_snapshot.h"

namespace redogate::extract {

std::unique_ptr<SourceSnapshot> open_snapshot(const Settings& settings) {
  return std::make_unique<ExportedSnapshot>(settings);
}

}  // namespace redogate::extract
