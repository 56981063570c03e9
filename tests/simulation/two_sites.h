// One run: an extract, a replicat and a pump on one machine, and a manager and a replicat on another, with purging on
// both.
#pragma once

#include "common/change/position.h"
#include "tests/simulation/disk.h"

namespace redogate::simulation {

struct Recording {
  explicit Recording(const Path& folder);

  Path root;
  std::map<Path, std::string> files;  // Of the homes.
  std::map<std::string, std::shared_ptr<Inode>> segments;
  std::map<std::uint64_t, Lsn> commits;
  Lsn before_ddl;
  std::vector<std::string> states;
};

void run_two_sites(const Recording& recording);  // In the world, which has its outcome.

}  // namespace redogate::simulation
