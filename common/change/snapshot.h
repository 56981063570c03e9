// Which of the source's transactions a copy of its rows holds. No position can say that, since commits become visible
// in another order than they are logged.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/change/change.h"

namespace redogate {

struct Snapshot {
  std::uint64_t next_xid = 0;
  std::vector<std::uint64_t> running{};  // Sorted.
  Lsn durable_at{};                      // No later commit can be part of it.

  bool shows(std::uint64_t xid, Lsn commit) const;
  bool shows(const Transaction& transaction) const { return shows(transaction.xid, transaction.csn.lsn); }
};

std::string to_string(const Snapshot& snapshot);  // "0/1A01060 750 741 748"
std::optional<Snapshot> parse_snapshot(const std::string& text);

}  // namespace redogate
