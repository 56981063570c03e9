// How many appliers to use where no parameter says.
#pragma once

#include "replicat/targets/interface/parallel_writers.h"

namespace redogate::replicat {

struct Machine {
  static Machine this_one();

  std::size_t cores = 1;
  std::uint64_t memory_bytes = 0;
};

std::size_t choose_pool_size(const Machine& machine, const Capacity& target, std::uint64_t batch_bytes);

}  // namespace redogate::replicat
