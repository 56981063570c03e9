// dirchk/GROUP.cpr: which trail a replicat reads, and how far the target is known to be durable. The position that
// counts is the target's own row; this one tells when that row has gone missing, and which trail files are done with.
#pragma once

#include "common/daemon/home.h"
#include "replicat/apply/applier.h"

namespace redogate::replicat {

struct Checkpoint {
  std::string trail;           // As the operator wrote it.
  std::uint64_t trail_id = 0;  // 0 until the first start.
  Applier::Applied durable{};
  Timestamp written{};
};

Checkpoint read_checkpoint(const Home& home, const std::string& group);
void write_checkpoint(FileSystem& files, const Path& file, const Checkpoint& checkpoint);
CheckpointKey key_of(const std::string& group, std::uint64_t trail_id);

}  // namespace redogate::replicat
