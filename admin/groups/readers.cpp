#include "admin/groups/readers.h"

#include <fmt/core.h>

#include "common/base/error.h"
#include "extract/pump/pump_checkpoint.h"
#include "replicat/run/replicat_group.h"

namespace redogate::admin {

std::optional<ReaderFacts> inspect_reader(const Home& home, const Group& group) {
  if (group.kind == GroupKind::kReplicat) {
    const replicat::ReplicatFacts facts = replicat::inspect_replicat(home, group.name);
    return ReaderFacts{facts.trail, facts.first_file_needed};
  }
  if (!extract::is_pump(home, group.name)) return std::nullopt;
  const extract::PumpCheckpoint pump = extract::read_pump_checkpoint(home, group.name);
  return ReaderFacts{pump.trail, pump.slowest().position.sequence};
}

std::vector<std::string> trails_with_readers(const Home& home) {
  std::vector<std::string> trails;
  for (const Group& group : home.groups()) {
    try {
      if (const auto facts = inspect_reader(home, group)) trails.push_back(facts->trail);
    } catch (const Error& error) {
      // One group's damaged checkpoint must not hide the other trails. Its record still leads to its own.
      if (error.code() != Code::kCheckpointDamaged) throw;
    }
  }
  for (const std::string& name : home.files().list(home.root() / "dirdat")) {
    if (const auto trail = trail_of_reader_record(name)) trails.push_back("./dirdat/" + trail->string());
  }
  return trails;
}

RecordedReader find_recorded_reader(FileSystem& files, const Path& record) {
  const Path trail = trail_of_reader_record(record).value();
  std::string cause;
  try {
    const TrailReader reader = follow_reader_record(files, record);
    const auto group = reader.is_there ? reader.home.find_group(reader.group) : std::nullopt;
    const auto facts = group ? inspect_reader(reader.home, *group) : std::nullopt;
    if (facts && real_trail_path(reader.home, facts->trail) == trail)
      return {reader.home, reader.group, facts->first_file_needed};
    cause = fmt::format("group {} of home {} {}", reader.group, reader.home.root().string(),
                        facts ? "has a path that no longer leads to it" : "is not to be found");
  } catch (const Error& error) {
    cause = error.cause();
  }
  throw Error{
      Code::kTrailReader,
      fmt::format("all files of trail {} are kept for a reader that is out of reach: {}", trail.string(), cause),
      fmt::format("Bring it within reach. If it is gone for good, run UNREGISTER READER \"{}\".", record.string())};
}

}  // namespace redogate::admin
