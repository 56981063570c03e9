// Which transactions an operator means: by time, CSN or xid.
#pragma once

#include "common/change/change.h"
#include "common/change/datetime_text.h"

namespace redogate {

// It has one of the two, or none.
struct CommitPoint {
  std::optional<Lsn> csn{};
  std::optional<Timestamp> time{};

  bool is_set() const { return csn || time; }
  bool is_reached_by(Lsn commit, Timestamp committed) const {
    return csn ? commit >= *csn : time && committed >= *time;
  }
};

inline std::string to_string(const CommitPoint& point) {
  return point.csn ? "CSN " + to_string(*point.csn) : utc_text(point.time.value());
}

// A server reads its clock before it logs a commit, so commit times are only about in order.
struct CommitRange {
  static constexpr std::chrono::seconds kMostDisorder{2};

  CommitPoint from{};  // The first that is in it.
  CommitPoint to{};    // The first that is not.
  std::optional<std::uint64_t> xid{};

  // PostgreSQL shows most xids without their epoch.
  bool is_meant(std::uint64_t full_xid) const {
    return !xid || *xid == (*xid > UINT32_MAX ? full_xid : full_xid & UINT32_MAX);
  }
  bool has(const Transaction& transaction) const {
    const Lsn commit = transaction.csn.lsn;
    return is_meant(transaction.xid) && (!from.is_set() || from.is_reached_by(commit, transaction.commit_time)) &&
           !to.is_reached_by(commit, transaction.commit_time);
  }
  // These two hold for all earlier transactions too, and for all later ones.
  bool begins_after(const Transaction& transaction) const {
    return from.is_set() && !from.is_reached_by(transaction.csn.lsn, transaction.commit_time + kMostDisorder);
  }
  bool ends_before(const Transaction& transaction) const {
    return to.is_reached_by(transaction.csn.lsn, transaction.commit_time - kMostDisorder);
  }
};

}  // namespace redogate
