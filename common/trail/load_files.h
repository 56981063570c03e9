// The files of initial loads. Only a later load of the same group may replace them, or add to them.
#pragma once

#include "common/trail/block_reader.h"

namespace redogate::trail {

std::uint64_t new_load_id(std::string_view group);

// Both leave the files alone if they are not that group's loads.
void remove_earlier_loads(FileSystem& files, const Path& trail, const Identity& load);
std::uint64_t id_to_append_with(FileSystem& files, const Path& trail, const Identity& load);

}  // namespace redogate::trail
