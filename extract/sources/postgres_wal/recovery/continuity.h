// Checks that the log now on offer is the one that this extract has been reading. It is not if the source was
// restored from a backup, or if a standby that lagged was promoted.
#pragma once

#include "common/base/file_system.h"
#include "extract/sources/postgres_wal/capture/progress.h"
#include "extract/sources/postgres_wal/log/timeline.h"
#include "extract/sources/postgres_wal/wal/record.h"

namespace redogate::extract {

// Records that an earlier run saw, and that reading again must meet.
class Milestones {
 public:
  void expect(Lsn record, std::optional<std::uint32_t> crc);
  void check(const Record& record) {
    if (record.lsn >= next_) pass(record);
  }

 private:
  void pass(const Record& record);

  std::multimap<Lsn, std::optional<std::uint32_t>> expected_;
  Lsn next_{UINT64_MAX};
};

// For a source that is asked directly: it cannot have less log than was read from it.
void check_not_shorter(Lsn flushed, Lsn last_record);

// Throws, and lists them, if the trail has transactions that `history` leaves out.
void check_trail_is_part_of(const TimelineHistory& history, FileSystem& files, const Path& trail, Csn last_in_trail,
                            std::uint32_t earlier_timelines = 0);

// Throws if `history` leaves out some of what ADD EXTRACT saw, up to `start`. Its xids may then be used again.
void check_start_is_part_of(const TimelineHistory& history, LogPoint start);

// Where `history` parts from what was read, if it does so before `read`.
std::optional<LogPoint> find_fork(const TimelineHistory& history, const ReadPosition& read);

}  // namespace redogate::extract
