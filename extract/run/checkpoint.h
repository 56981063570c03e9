// dirchk/GROUP.cpe: which source and trail an extract belongs to, and all that normal recovery starts from.
#pragma once

#include "common/daemon/home.h"
#include "common/trail/block_reader.h"
#include "extract/transactions/bounded_recovery.h"

namespace redogate::extract {

struct TrailBinding {
  std::string name;  // As the operator wrote it.
  std::uint64_t file_bytes = 0;
  trail::Mark durable;
};

struct Checkpoint {
  SourceIdentity source;
  std::uint64_t instance = 0;  // Random: ties spill and BR files to this group.
  std::uint32_t first_timeline = 0;
  StartSnapshot snapshot;
  std::vector<TrailBinding> trails;

  Progress progress;
  Blob dictionary;  // As of progress.read.
  Lsn oldest_open;
  Timestamp oldest_began{};
  LogPoint restart;  // The redo point at or before oldest_open.
  std::vector<Override> overrides;
  StartFilter filter;
  LogPoint startup;  // Where the latest run began to read.
  Timestamp written{};

  // The BR checkpoint is older than what normal recovery needs, or newer than this file, unless this holds.
  bool can_resume_at(const ReadPosition& br) const {
    return br.point() >= restart && br.point() <= progress.read.point();
  }
  // The last record is read again, to see that the log is the same, unless that would need one more segment.
  LogPoint resume_point(const ReadPosition& br) const;
  Csn last_durable_commit() const;  // In any trail.
  LogPoint oldest_log_needed(const std::optional<BrSummary>& br) const;
  std::string describe(LogPoint point) const;  // "000000010000000000000001  LSN 0/1A01060"
};

Checkpoint read_checkpoint(FileSystem& files, const Path& file);
void write_checkpoint(FileSystem& files, const Path& file, const Checkpoint& checkpoint);

// A writer may be between its rename and its sync, or was killed there. So call these after reading a checkpoint, and
// before anything is removed on its word.
void sync_checkpoints(const Home& home);
void sync_bounded_recovery(const Home& home, const Settings& settings);
Dictionary dictionary_of(const Checkpoint& checkpoint);

// Where the group's other files are.
BoundedRecovery bounded_recovery_of(const Home& home, const Settings& settings, const Checkpoint& checkpoint);
std::unique_ptr<ChunkStore> spill_store_of(FileSystem& files, const Home& home, const Settings& settings,
                                           const Checkpoint& checkpoint);

}  // namespace redogate::extract
