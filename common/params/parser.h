// Checks parameters without opening a database. The first mistake is thrown as an Error that reads
// FILE:LINE:COLUMN: message.
#pragma once

#include "common/params/settings.h"
#include "common/params/splitter.h"

namespace redogate::params {

// `content` is as read_settings_file() gives it. `kind` is what the caller needs the group to be, if it cares.
Settings parse_settings(const Context& context, const std::string& file, std::string_view content,
                        const std::string& group, std::optional<GroupKind> kind);
// The manager's file is optional, and so is GLOBALS.
Settings read_settings(const Context& context, const Path& file, const std::string& group,
                       std::optional<GroupKind> kind);
Globals read_globals(const Context& context, const Path& file);

}  // namespace redogate::params
