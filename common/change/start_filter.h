#pragma once

#include "common/base/byte_reader.h"
#include "common/change/change.h"

namespace redogate {

// An operator's ATCSN, AFTERCSN or BEGIN: transactions are left out up to the first that it admits.
// Commit times are not quite in order, so whoever holds one must drop it for good at that transaction.
struct StartFilter {
  Lsn first_lsn{};
  Timestamp first_time{};

  bool admits(const Transaction& transaction) const {
    return transaction.csn.lsn >= first_lsn && (first_time == Timestamp{} || transaction.commit_time >= first_time);
  }
  bool is_set() const { return first_lsn != Lsn{} || first_time != Timestamp{}; }
};

std::string to_string(const StartFilter& filter);  // What it skips.
void put(ByteBuffer& out, const StartFilter& filter);
StartFilter read_start_filter(ByteReader& reader);

}  // namespace redogate
