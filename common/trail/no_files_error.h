#pragma once

#include "common/base/error.h"
#include "common/base/file_system.h"

namespace redogate::trail {

// For a group that finds no file of the trail that it is to read. `had_files` says that it has read some before.
inline Error no_files_error(const Path& trail, bool had_files) {
  if (had_files) return {Code::kTrailMissing, "trail " + trail.string() + " has no files", "Put them back."};
  return {Code::kTrailMissing, "trail " + trail.string() + " has no files yet",
          "If a pump is to send them, start this home's manager and that pump. If an extract is to write them here, "
          "run ADD EXTTRAIL for it."};
}

}  // namespace redogate::trail
