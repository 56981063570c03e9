// The one way to read a file of settings or commands. What cannot be read is never taken for empty.
#pragma once

#include "common/base/file_system.h"

namespace redogate::params {

// As UTF-8 with \n; nothing if there is no such file. It is taken for UTF-16 only if a byte-order mark says so, and is
// refused if it has zero bytes. Other bytes that are not UTF-8 are left to the parser, as they do no harm in a comment.
std::optional<std::string> read_settings_file(FileSystem& files, const Path& file, std::uint64_t limit_bytes);

// Throws if `file`, or a folder on the way to it, is a link that leads nowhere.
void refuse_broken_link(const Path& file);

}  // namespace redogate::params
