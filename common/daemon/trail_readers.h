// Each replicat and pump has a record beside its trail, such as dirdat/aa.reader.rep.5be2f1a07c9d3e41, from which a
// purge in any home finds its checkpoint. The group keeps a copy in dirchk/GROUP.reader. That the two agree shows that
// a home is the one meant, and not another that has the same path on this machine.
#pragma once

#include <functional>

#include "common/daemon/home.h"

namespace redogate {

// Durable on return. Throws an Error with Code::kTrailReader if it cannot be. `trail` is as the operator wrote it.
void record_reader(const Home& home, const std::string& group, const std::string& trail);
// For a group whose checkpoint has been removed, or was never written. `warn` hears if the record has to stay.
void release_reader(const Home& home, const std::string& group, const std::function<void(const std::string&)>& warn);

std::vector<Path> list_reader_records(FileSystem& files, const Path& trail);
std::optional<Path> trail_of_reader_record(const Path& record);  // Nothing if no record has such a name.

struct TrailReader {
  Home home;
  std::string group;
  bool is_there;  // The home can be reached, and has this very group.
};

TrailReader follow_reader_record(FileSystem& files, const Path& record);

// Through any symbolic link, so that two spellings of one trail are the same.
Path real_trail_path(const Home& home, const Path& trail);

}  // namespace redogate
