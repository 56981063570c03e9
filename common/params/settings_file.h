// The one way to read a file of settings or commands. What cannot be read is never taken for empty.
#pragma once

#include "common/base/file_system.h"

namespace redogate::params {

// As UTF-8 with \n; nothing if there is no such file. Bytes that are not UTF-8 are left to the parser, since they do
// no harm in a comment.
std::optional<std::string> read_settings_file(FileSystem& files, const Path& file, std::uint64_t limit_bytes);

// Throws if `file`, or a folder on the way to it, is a link that leads nowhere.
void refuse_broken_link(const Path& file);

// Throws at what would hide the lines after it: a zero byte, or a line end that no parser here knows.
void refuse_hidden_lines(const std::string& file, std::string_view text);

}  // namespace redogate::params
