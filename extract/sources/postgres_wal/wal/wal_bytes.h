// What the record reader needs of a source of WAL: its bytes, addressed by LSN.
#pragma once

#include <span>
#include <string>

#include "common/change/position.h"

namespace redogate::extract {

class WalBytes {
 public:
  virtual ~WalBytes() = default;

  // Reads at least one byte. The range lies below the durable end and within one segment.
  virtual std::size_t read(Lsn from, std::span<char> into) = 0;
  // What was read around `at` failed a check: the next read must fetch it afresh.
  virtual void distrust(Lsn at) = 0;
  virtual std::string describe(Lsn at) const = 0;  // The segment, for a message.
};

}  // namespace redogate::extract
