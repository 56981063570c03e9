#include "replicat/run/checkpoint.h"

#include <fmt/core.h>

#include "common/daemon/log.h"
#include "common/trail/reader.h"

namespace redogate::replicat {

bool identify_trail(const Home& home, Checkpoint& checkpoint) {
  const Path trail = home.resolve(checkpoint.trail);
  const auto identity = trail::read_identity(home.files(), trail);
  if (!identity) return false;
  if (checkpoint.trail_id != identity->trail_id && checkpoint.trail_id != 0) {
    throw Error{Code::kTrailMismatch,
                fmt::format("{} is not the trail that this replicat has been reading, but a new one of that name",
                            trail.string()),
                "Put the old files back. Or, once the target is in step with the start of the new trail, delete the "
                "replicat and add it again."};
  }
  checkpoint.trail_id = identity->trail_id;
  return true;
}

Csn find_position(const Home& home, const std::string& group, Checkpoint& checkpoint, Target& target) {
  const auto found = target.read_checkpoint();
  if (!found && checkpoint.durable.csn != Csn{}) {
    throw Error{Code::kTargetCheckpoint,
                fmt::format("{} has no checkpoint row for this replicat, which has applied up to CSN {}",
                            target.description(), to_string(checkpoint.durable.csn)),
                "Check TARGETDB. To apply the trail from its beginning to another target, delete the replicat and add "
                "it again."};
  }
  if (!found) {
    write_checkpoint(home, group, checkpoint);
    target.create_checkpoint();
  } else if (*found < checkpoint.durable.csn) {
    log_warning(Code::kTargetCheckpoint,
                fmt::format("the target is back at CSN {} after having had {}, as if restored from a backup; applying "
                            "the transactions between again",
                            to_string(*found), to_string(checkpoint.durable.csn)));
    checkpoint.durable = {*found};
    write_checkpoint(home, group, checkpoint);
  }
  return found.value_or(Csn{});
}

}  // namespace redogate::replicat
