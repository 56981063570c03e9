#pragma once

#include "common/base/file_system.h"
#include "common/base/unique_fd.h"

namespace redogate {

// For a file system that opens real files in its own way. `path` is for messages.
std::unique_ptr<File> adopt_local_file(UniqueFd fd, const Path& path);

}  // namespace redogate
