// dirchk/GROUP.cpr: which trail a replicat reads, and how far the target is known to be durable. The position that
// counts is the target's own row; this one tells when that row has gone missing, and which trail files are done with.
#pragma once

#include "common/change/start_filter.h"
#include "common/daemon/home.h"
#include "replicat/apply/serial_applier.h"

namespace redogate::replicat {

struct Checkpoint {
  std::string trail;           // As the operator wrote it.
  TableName table;             // The checkpoint table.
  std::uint64_t trail_id = 0;  // 0 until the first start.
  Applied durable{};
  StartFilter filter{};
  Timestamp written{};
  std::optional<std::uint32_t> first_file_held{};  // For the catching up of a load.

  CheckpointKey key(const std::string& group) const;
};

Checkpoint read_checkpoint(const Home& home, const std::string& group);
void write_checkpoint(const Home& home, const std::string& group, const Checkpoint& checkpoint);

// Notes which trail it is, the first time. Throws if it is another since then; false if it has no files.
bool identify_trail(const Home& home, Checkpoint& checkpoint);
// The last transaction that the target has. It creates the target's row the first time, and throws if that has gone.
Csn find_position(const Home& home, const std::string& group, Checkpoint& checkpoint, Target& target);

}  // namespace redogate::replicat
