#include "common/trail/load_files.h"

#include "common/base/crc32c.h"
#include "common/base/random_id.h"
#include "common/trail/reader.h"

namespace redogate::trail {
namespace {

std::optional<std::uint64_t> id_of_earlier_loads(FileSystem& files, const Path& trail, const Identity& load) {
  const auto earlier = read_identity(files, trail);
  if (!earlier || earlier->trail_id >> 32 != load.trail_id >> 32) return std::nullopt;
  return earlier->trail_id;
}

}  // namespace

// The high half stands for the group.
std::uint64_t new_load_id(std::string_view group) {
  return std::uint64_t{crc32c("load " + std::string{group})} << 32 | random_id() >> 32;
}

void remove_earlier_loads(FileSystem& files, const Path& trail, const Identity& load) {
  if (!id_of_earlier_loads(files, trail, load)) return;
  // Newest first, so that what a crash leaves is an unfinished load.
  for (auto sequences = list_files(files, trail); !sequences.empty(); sequences.pop_back()) {
    files.remove(file_path(trail, sequences.back()));
    files.sync_directory(trail.parent_path());
  }
}

std::uint64_t id_to_append_with(FileSystem& files, const Path& trail, const Identity& load) {
  return id_of_earlier_loads(files, trail, load).value_or(load.trail_id);
}

}  // namespace redogate::trail
