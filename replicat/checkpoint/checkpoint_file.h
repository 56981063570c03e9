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

struct Checkpoint {
  std::string trail;           // As the operator wrote it.
  TableName table;             // The checkpoint table.
  std::uint64_t trail_id = 0;  // 0 until the first start.
  Applied durable{};
  StartFilter filter{};
  Timestamp written{};
  std::optional<std::uint32_t> first_file_held{};          // For the catching up of a load.
  std::optional<std::uint32_t> first_file_for_failover{};  // A standby of the target may lack what follows.

  CheckpointKey key(const std::string& group) const;
};

Checkpoint read_checkpoint(const Home& home, const std::string& group);
void write_checkpoint(const Home& home, const std::string& group, const Checkpoint& checkpoint);

}  // namespace redogate::replicat
