// dirchk/GROUP.cpr: which trail a replicat reads, and how far the target is known to be durable. The position that
// counts is the target's own row; this one tells when that row has gone missing, and which trail files are done with.
#pragma once

#include "common/change/start_filter.h"
#include "common/daemon/home.h"
#include "replicat/checkpoint/checkpoint_key.h"

namespace redogate::replicat {

// The last transaction that the target has, with all before it.
struct Applied {
  Csn csn;
  Timestamp commit_time{};
  TrailPosition position{};
};

// Where the checkpoint was when the replicat began to wait for the target's standbys.
struct StandbyWait {
  std::uint32_t file = 0;
  Timestamp since{};

  friend bool operator==(const StandbyWait&, const StandbyWait&) = default;
};

struct Checkpoint {
  std::string trail;           // As the operator wrote it.
  TableName table;             // The checkpoint table.
  std::uint64_t trail_id = 0;  // 0 until the first start.
  Applied durable{};
  StartFilter filter{};
  Timestamp written{};
  std::optional<std::uint32_t> first_file_held{};          // For the catching up of a load.
  std::optional<std::uint32_t> first_file_for_failover{};  // A standby of the target may lack what follows.
  std::optional<StandbyWait> standby_wait{};

  CheckpointKey key(const std::string& group) const;
};

Checkpoint read_checkpoint(const Home& home, const std::string& group);
void write_checkpoint(const Home& home, const std::string& group, const Checkpoint& checkpoint);

}  // namespace redogate::replicat
