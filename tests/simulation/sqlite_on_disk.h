#pragma once

#include <functional>

#include "common/base/file_system.h"

namespace redogate::simulation {

// From now on SQLite keeps its files there. A database may have one connection at a time.
void put_sqlite_on(std::function<FileSystem&(const Path&)> disk_of);

}  // namespace redogate::simulation
