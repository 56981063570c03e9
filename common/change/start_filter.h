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

inline void put(ByteBuffer& out, const StartFilter& filter) {
  out.put(filter.first_lsn.value);
  out.put(filter.first_time.time_since_epoch().count());
}

inline StartFilter read_start_filter(ByteReader& reader) {
  return {{reader.read<std::uint64_t>("the first LSN")},
          Timestamp{Duration{reader.read<std::int64_t>("the first time")}}};
}

}  // namespace redogate
