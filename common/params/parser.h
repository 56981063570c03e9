#pragma once

#include "common/base/file_system.h"
#include "common/params/settings.h"

namespace redogate::params {

// Checks a group's parameters without opening a database. `kind` is what the caller needs the group to be, if it
// cares. The first mistake is thrown as an Error that reads FILE:LINE:COLUMN: message.
Settings parse_settings(const std::string& file, std::string_view content, const std::string& group,
                        std::optional<GroupKind> kind);

Settings read_settings(FileSystem& files, const Path& file, const std::string& group, std::optional<GroupKind> kind);

}  // namespace redogate::params
