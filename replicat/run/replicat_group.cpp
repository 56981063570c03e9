#include "replicat/run/replicat_group.h"

#include <fmt/core.h>

#include "common/daemon/ready_settings.h"
#include "common/daemon/trail_readers.h"
#include "common/trail/reader.h"
#include "replicat/run/checkpoint.h"
#include "replicat/targets/kinds.h"

namespace redogate::replicat {

void add_replicat(const Home& home, const std::string& group, const std::string& trail,
                  const TableName& checkpoint_table, const StartFilter& filter) {
  record_reader(home, group, trail);
  write_checkpoint(home, group, {.trail = trail, .table = checkpoint_table, .filter = filter});
}

void delete_replicat(const Home& home, const std::string& group, const std::function<void(const std::string&)>& warn) {
  try {
    if (const Checkpoint checkpoint = read_checkpoint(home, group); checkpoint.trail_id != 0) {
      const ReadySettings settings{home, {GroupKind::kReplicat, group}};
      open_target(home, settings, checkpoint.key(group), nullptr)->remove_checkpoint();
    }
  } catch (const Error& error) {
    warn(fmt::format("its checkpoint row stays in the target, and a replicat of this name would go on from it: {}",
                     error.cause()));
  }
  home.files().remove(home.checkpoint_file({GroupKind::kReplicat, group}));
  remove_local_files(home, group);
  release_reader(home, group, warn);
}

void set_start_filter(const Home& home, const std::string& group, const StartFilter& filter) {
  Checkpoint checkpoint = read_checkpoint(home, group);
  if (checkpoint.durable.csn != Csn{} && filter.first_lsn <= checkpoint.durable.csn.lsn) {
    throw Error{Code::kCommand,
                fmt::format("the replicat has already applied up to CSN {}", to_string(checkpoint.durable.csn)),
                "To apply transactions again, use ALTER with BEGIN or EXTSEQNO."};
  }
  checkpoint.filter = filter;
  write_checkpoint(home, group, checkpoint);
}

ReplicatFacts inspect_replicat(const Home& home, const std::string& group) {
  const Checkpoint checkpoint = read_checkpoint(home, group);
  const Applied& durable = checkpoint.durable;
  return {checkpoint.trail,
          checkpoint.table,
          durable.csn,
          durable.commit_time,
          durable.position,
          checkpoint.written,
          checkpoint.filter,
          std::min(checkpoint.first_file_held.value_or(durable.position.sequence),
                   checkpoint.first_file_for_failover.value_or(UINT32_MAX))};
}

}  // namespace redogate::replicat
