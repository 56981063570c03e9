// Finds the stretch of log that holds the whole of a range's transactions, and the images of their pages.
//
// The log has no record of a transaction's beginning. But a checkpoint names the next xid as of its redo point, so all
// from that xid on began later. The log is therefore read backwards, in ever longer steps, until it has shown the
// range's commits and a checkpoint before the oldest of them began. If the log ends first, xl_running_xacts can still
// prove that the transactions are whole. Some of their pages may then be missing, which shows as they are read.
#pragma once

#include "common/change/commit_range.h"
#include "extract/sources/postgres_wal/wal/control_event.h"
#include "extract/sources/postgres_wal/wal/record_reader.h"

namespace redogate::extract {

struct ReadableLog {
  WalBytes& bytes;
  const SourceIdentity& identity;
  Lsn end;
  std::uint64_t recent_xid;  // Gives xids their epoch.

  // Until `take` returns false.
  void read(Lsn from, const std::function<bool(const Record&)>& take) const;
  Transaction transaction_of(const TransactionEnd& commit, Lsn at) const {
    return {{1, at}, widen(commit.xid, recent_xid), commit.time};
  }
};

struct LogStretch {
  Lsn from;
  Lsn first_commit{UINT64_MAX};
  Lsn last_commit;  // 0 if the log has none of the range.
  Xid oldest = Xid::kNone;
  bool is_whole = false;  // No transaction of the range, or part of one, is in log that is gone.
};

// No transaction of the range commits after `stop`.
LogStretch find_stretch(const ReadableLog& log, const CommitRange& range, Lsn stop);

}  // namespace redogate::extract
