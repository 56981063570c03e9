// What capture has to remember across a restart, beside the dictionary and the open transactions.
#pragma once

#include <vector>

#include "common/base/byte_reader.h"
#include "common/base/clock.h"
#include "common/change/position.h"
#include "common/change/snapshot.h"
#include "extract/sources/postgres_wal/capture/sequence_log.h"
#include "extract/sources/postgres_wal/dictionary/catalog_tracker.h"
#include "extract/sources/source.h"

namespace redogate::extract {

using LogPoint = Csn;  // Any place in the log, with its timeline.

struct ReadPosition {
  std::uint32_t timeline = 0;
  Lsn end{};          // Of the last record read.
  Lsn last_record{};  // Where that began; 0 if it is not known. With its CRC it tells that a log is still the same.
  std::uint32_t last_crc = 0;

  LogPoint point() const { return {timeline, end}; }
};

// A prepared transaction that has ended. A standby that is promoted may still have it.
struct EndedPrepared {
  Lsn first;
  Lsn prepared;
  Lsn ended;
};

struct Progress {
  ReadPosition read;
  std::vector<LogPoint> redo_points;  // Ascending (CheckPoint.redo): where reading may begin with no cached page.
  std::vector<CatalogFile> catalog_files;
  std::uint64_t recent_xid = 0;  // Gives xids their epoch.
  Timestamp source_time{};       // The latest time that the log is known to have reached.
  std::vector<EndedPrepared> ended_prepared;
  SequenceLog sequences{};
  // Else the page cache and the queues lack them. With no parameter it stays as it is, so off after release 0.1.0.
  bool follows_large_objects = false;

  LogPoint redo_point_at_or_before(Lsn lsn) const;  // The default if there is none.
  void note(EndedPrepared ended);
};

// The source's snapshot at ADD EXTRACT. What it shows is in the first dictionary, and is not captured.
using StartSnapshot = Snapshot;

// An operator's SKIPTRANS or FORCETRANS. It is kept so that reading the log again gives the same trail.
struct Override {
  using Action = Source::OverrideAction;

  Action action = Action::kSkip;
  Xid xid = Xid::kNone;
  Lsn position{};                      // Where capture stood.
  Csn csn{};                           // What a forced transaction is known by: a place inside the last record.
  Lsn obsolete{};                      // Where the log showed that the transaction was over; 0 until then.
  std::vector<Xid> subtransactions{};  // Of a skipped one: it holds no log, so a restart will not see them begin.
};

// The readers throw Malformed.
void put(ByteBuffer& out, const Progress& progress);
void put(ByteBuffer& out, const StartSnapshot& snapshot);
void put(ByteBuffer& out, const Override& override);
Progress read_progress(ByteReader& reader);
StartSnapshot read_start_snapshot(ByteReader& reader);
Override read_override(ByteReader& reader);

}  // namespace redogate::extract
