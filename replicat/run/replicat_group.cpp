#include "replicat/run/replicat_group.h"

#include <fmt/core.h>

#include "replicat/run/checkpoint.h"
#include "replicat/targets/open_target.h"

namespace redogate::replicat {

void add_replicat(const Home& home, const std::string& group, const std::string& trail) {
  write_checkpoint(home.files(), home.checkpoint_file({GroupKind::kReplicat, group}), {.trail = trail});
}

void delete_replicat(const Home& home, const std::string& group, const std::function<void(const std::string&)>& warn) {
  try {
    if (const std::uint64_t trail_id = read_checkpoint(home, group).trail_id; trail_id != 0) {
      const Settings settings = home.read_settings(group, GroupKind::kReplicat);
      open_target(home, settings.login, key_of(group, trail_id), nullptr)->remove_checkpoint();
    }
  } catch (const Error& error) {
    warn(fmt::format("its checkpoint row stays in the target, and a replicat of this name would go on from it: {}",
                     error.cause()));
  }
  home.files().remove(home.checkpoint_file({GroupKind::kReplicat, group}));
}

ReplicatFacts inspect_replicat(const Home& home, const std::string& group) {
  const Checkpoint checkpoint = read_checkpoint(home, group);
  const Applier::Applied& durable = checkpoint.durable;
  return {checkpoint.trail, durable.csn, durable.commit_time, durable.position, checkpoint.written};
}

}  // namespace redogate::replicat
