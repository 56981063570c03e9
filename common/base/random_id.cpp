#include "common/base/random_id.h"

#include <random>

namespace redogate {

std::uint64_t random_id() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>{1}(device);
}

}  // namespace redogate
