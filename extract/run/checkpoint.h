// dirchk/GROUP.cpe: the source's state, and where each trail durably ended when that state was taken.
#pragma once

#include "extract/output/trail_set.h"
#include "extract/sources/source.h"

namespace redogate::extract {

// Stored as: the kind's magic number, source.fixed, trails, source.changing, filter, startup, written.
struct Checkpoint {
  const SourceKind* kind = nullptr;
  SourceState source;
  std::vector<TrailBinding> trails{};
  StartFilter filter{};
  Csn startup{};  // Where the latest run began to read.
  Timestamp written{};

  SourceLabel label() const { return kind->label(source); }
  Csn last_durable_commit() const;  // In any trail.
};

Checkpoint read_checkpoint(FileSystem& files, const Path& file);
enum class Rewriting : bool { kWhole, kWhatChanged };  // See common/base/patched_file.h.
void write_checkpoint(FileSystem& files, const Path& file, const Checkpoint& checkpoint,
                      Rewriting rewriting = Rewriting::kWhole);

// A writer may be between its rename and its sync, or was killed there. So call these after reading a checkpoint, and
// before anything is removed on its word.
void sync_checkpoints(const Home& home);
void sync_bounded_recovery(const Home& home, const Settings& settings);

// Throws if the parameters now ask for another kind of source than the group was added with.
void check_same_kind(const Checkpoint& checkpoint, const Settings& settings);
Environment environment_of(const Settings& settings, const SourceLabel& source);

// Where the group's other files are.
BoundedRecovery bounded_recovery_of(const Home& home, const Settings& settings, const Checkpoint& checkpoint);
std::unique_ptr<ChunkStore> spill_store_of(FileSystem& files, const Home& home, const Settings& settings,
                                           const Checkpoint& checkpoint);

}  // namespace redogate::extract
