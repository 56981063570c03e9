// Which transaction ids, of any database, the extract has seen end. After pg_upgrade, which hands on the old cluster's
// commit log, that can show without the old cluster's WAL that nothing committed after the extract stopped.
//
// It errs only on the safe side: an id counts as unseen until its commit, its abort or an xl_running_xacts record says
// otherwise. So an older file, or none, is still true, and dirchk/GROUP.xids needs no sync. It is written only behind
// a durable checkpoint, and is not believed if it is ahead of the checkpoint or of another timeline.
#pragma once

#include <map>

#include "extract/sources/postgres_wal/recovery/wal_state.h"
#include "extract/sources/postgres_wal/wal/record.h"

namespace redogate::extract {

class EndedXids {
 public:
  EndedXids(const Home& home, const std::string& group, const WalState& state);

  void take(const Record& record) {
    if (record.manager == ResourceManager::kTransaction || record.manager == ResourceManager::kStandby) note(record);
  }
  void freeze(LogPoint position);
  void save();  // What was frozen, once the checkpoint of that position is durable.

  std::uint64_t after_highest() const { return unseen_.rbegin()->second; }
  // Nothing if there are more than `most`.
  std::optional<std::vector<std::uint64_t>> unseen_below(std::uint64_t limit, std::size_t most) const;

  static void remove_file(const Home& home, const std::string& group);

 private:
  void load(LogPoint checkpoint);
  void note(const Record& record);
  void note_ended(std::uint64_t xid);
  void note_ended_below(std::uint64_t xid);

  FileSystem& files_;
  Path file_;
  const WalVersion& version_;
  std::map<std::uint64_t, std::uint64_t> unseen_;  // Ranges: from the end of each to its first. The last has no end.
  bool has_changed_ = true;
  std::uint32_t frozen_timeline_ = 0;
  std::string frozen_;
};

}  // namespace redogate::extract
