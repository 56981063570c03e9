// The groups, of any home, that have recorded themselves as readers of a trail.
#pragma once

#include "common/daemon/trail_readers.h"

namespace redogate::admin {

struct ReaderFacts {
  std::string trail;  // As the operator wrote it.
  std::uint32_t first_file_needed;
};

std::optional<ReaderFacts> inspect_reader(const Home& home, const Group& group);  // Nothing for a capture.

// Those that this home's groups read, and those in its dirdat that have a recorded reader. One may come twice.
std::vector<std::string> trails_with_readers(const Home& home);

struct RecordedReader {
  Home home;
  std::string group;
  std::uint32_t first_file_needed;
};

// `record` is a real path. Throws an Error with Code::kTrailReader unless it leads to a checkpoint in its trail.
RecordedReader find_recorded_reader(FileSystem& files, const Path& record);

}  // namespace redogate::admin
