#include "extract/sources/postgres_wal/undo/log_stretch.h"

namespace redogate::extract {
namespace {

class StretchFinder {
 public:
  StretchFinder(const ReadableLog& log, const CommitRange& range) : log_{log}, range_{range} {
    if (range.xid) stretch_.oldest = Xid{static_cast<std::uint32_t>(*range.xid)};
  }

  LogStretch find(Lsn stop) {
    BackwardSteps back{log_.bytes, log_.identity, stop};
    Lsn read_from = successor(stop);
    for (std::uint64_t steps = 1; !back.is_at_oldest(); steps *= 2) {
      const std::optional<Lsn> from = back.take(steps);
      if (!from || *from >= read_from) continue;
      log_.read(*from, [&](const Record& record) { return record.lsn < read_from && take(record); });
      read_from = *from;
      has_commits_ |= range_.from.csn && *range_.from.csn >= read_from;
      if ((has_commits_ || range_.xid) && choose_start(checkpoints_, read_from)) return stretch_;
    }
    stretch_.from = read_from;
    if (read_from > stop) return stretch_;
    // The server removes log once a checkpoint has ended, so the record of the one that is wanted may come later.
    log_.read(read_from, [&](const Record& record) {
      return record.lsn <= stop || record.manager != ResourceManager::kXlog ||
             (take(record) && last_checkpoint_ <= stop);
    });
    if ((has_commits_ || has_earlier_commit_ || range_.xid) &&
        (choose_start(checkpoints_, read_from) || choose_start(running_, read_from)))
      stretch_.from = read_from;
    return stretch_;
  }

 private:
  struct Proof {
    Lsn at;
    Xid next_xid;  // It and all later ones began after that place.
  };

  bool take(const Record& record) {
    if (record.manager != ResourceManager::kTransaction && record.manager != ResourceManager::kXlog &&
        record.manager != ResourceManager::kStandby)
      return true;
    const ControlEvent event = parse_control_event(record, log_.identity.wal_version());
    if (const auto* checkpoint = std::get_if<ServerCheckpoint>(&event)) {
      checkpoints_.push_back({checkpoint->redo, checkpoint->next_xid});
      last_checkpoint_ = std::max(last_checkpoint_, record.lsn);
    }
    if (const auto* running = std::get_if<OldestRunning>(&event)) running_.push_back({record.lsn, running->next_xid});
    if (const auto* end = std::get_if<TransactionEnd>(&event); end != nullptr && end->committed) take(*end, record.lsn);
    return true;
  }

  void take(const TransactionEnd& commit, Lsn at) {
    const Transaction transaction = log_.transaction_of(commit, at);
    has_commits_ |= range_.begins_after(transaction);
    has_earlier_commit_ |= transaction.commit_time < range_.from.time;
    if (commit.database != log_.identity.database.oid || commit.xid == Xid::kNone || !range_.has(transaction)) return;
    stretch_.first_commit = std::min(stretch_.first_commit, at);
    stretch_.last_commit = std::max(stretch_.last_commit, at);
    if (stretch_.oldest == Xid::kNone || precedes(commit.xid, stretch_.oldest)) stretch_.oldest = commit.xid;
  }

  bool choose_start(const std::vector<Proof>& proofs, Lsn readable_from) {
    stretch_.is_whole = stretch_.oldest == Xid::kNone;
    for (const Proof& proof : proofs) {
      if (proof.at < readable_from || precedes(stretch_.oldest, proof.next_xid)) continue;
      stretch_.from = stretch_.is_whole ? std::max(stretch_.from, proof.at) : proof.at;
      stretch_.is_whole = true;
    }
    return stretch_.is_whole;
  }

  const ReadableLog& log_;
  const CommitRange& range_;
  LogStretch stretch_;
  std::vector<Proof> checkpoints_;
  std::vector<Proof> running_;
  Lsn last_checkpoint_;
  bool has_commits_ = false;         // No earlier log has one of the range.
  bool has_earlier_commit_ = false;  // Than the range's time, if only just.
};

}  // namespace

void ReadableLog::read(Lsn from, const std::function<bool(const Record&)>& take) const {
  RecordReader reader{bytes, identity};
  reader.seek(from, {});
  for (const Record* record = reader.next(end); record != nullptr; record = reader.next(end)) {
    try {
      if (!take(*record)) return;
    } catch (const Malformed& malformed) {
      throw reader.damage(record->lsn, malformed.what());
    }
  }
}

LogStretch find_stretch(const ReadableLog& log, const CommitRange& range, Lsn stop) {
  return StretchFinder{log, range}.find(std::min(stop, Lsn{log.end.value - 1}));
}

}  // namespace redogate::extract
