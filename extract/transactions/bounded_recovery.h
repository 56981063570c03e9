// Bounded recovery (BR). A normal restart reads the log again from where the oldest open transaction began, which may
// be days back. A BR checkpoint saves the open transactions and the source's state as of one place in the log, so that
// a restart begins there and needs no earlier log.
//
// The folder holds one manifest and the chunk files that it names, each chunk with its offset, size and CRC. A chunk
// never changes once it is written. So a checkpoint writes only the chunks that the one before lacks, and takes a spill
// file over with a hard link where it can. save() goes in four steps:
//
//   1. Append the new chunks. No byte that the old manifest names is touched.
//   2. Sync their files and the folder, and read the chunks back.
//   3. Replace the manifest atomically and durably. This is the commit point.
//   4. Remove the files that the new manifest does not name.
//
// A crash before 3 leaves the old checkpoint whole, and one after it the new. Either may leave files that nothing
// names, which the next save() removes. Log is released only after save() has returned, so the manifest that survives
// has the log that it needs. The trails and the checkpoint file are durable before save() is called, so a BR checkpoint
// is never ahead of them: what is read again is at worst in the trail already, and is skipped by its CSN.
//
// load() verifies every byte. If that fails the source falls back to normal recovery, and abends if that log is gone.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "common/base/error.h"
#include "extract/transactions/open_transactions.h"

namespace redogate::extract {

// What a source saves beside its open transactions. None of it is read here.
struct BrSourceState {
  Blob progress;            // Small, and kept in the manifest itself.
  Blob dictionary;          // Large, and written again only when its bytes differ.
  std::vector<Blob> pages;  // Each is written once, and known again by its address.
  std::vector<Chunk> spilled_pages{};
  std::vector<Chunk> table_pages{};
};

// Immutable, so that another thread can write it while capture goes on.
struct BrSnapshot {
  struct Open {
    TransactionFacts facts;
    std::vector<Chunk> chunks;
  };

  BrSourceState source;
  std::vector<Open> transactions{};
};

struct BrSummary {
  Lsn position;
  Blob progress;
  Timestamp taken{};
  std::uint64_t transactions = 0;
  std::uint64_t bytes = 0;  // Of those transactions.
};

// What has to be asked of a kind of source about its own bytes. Both throw Malformed.
struct BrFormat {
  Lsn (*take_progress)(ByteReader& reader);  // Reads past one BrSourceState::progress, and returns its position.
  void (*check_entries)(Bytes entries);
};

// Whether a checkpoint failed to load for a cause outside it, such as a file's permissions or a missing key.
bool may_be_whole_despite(const Error& error);

class BoundedRecovery {
 public:
  // `instance` tells this extract's checkpoints from those of another group of the same name.
  BoundedRecovery(FileSystem& files, const Path& folder, std::uint64_t instance, BrFormat format,
                  std::string master_key = "");

  const Path& folder() const { return store_.folder(); }

  // These two give nothing, or false, if there is no checkpoint, and throw an Error that says why if it is unusable.
  std::optional<BrSummary> read_summary() const;
  // `restore` may throw Malformed, which then counts as damage to the checkpoint.
  bool load(const std::function<void(const BrSourceState&, std::vector<RestoredTransaction>)>& restore);

  // Durable once it returns. After an Error the checkpoint before still stands, unless it was marked as useless.
  BrSummary save(BrSnapshot snapshot);
  void mark_as_useless() { saved_.is_useless = true; }  // Then it gives way to the next one on a full disk.
  void remove_all();

 private:
  // What a manifest refers to.
  struct Saved {
    std::unordered_map<std::uint64_t, ChunkPlace> chunks;      // By id.
    std::map<Path, std::shared_ptr<ChunkFile>> linked_spills;  // By the spill file's path.
    std::map<Xid, OwnFile> own_files;
    std::map<Blob, ChunkPlace> blobs;
    Blob dictionary;
    bool is_useless = false;
  };

  bool read_manifest(const std::function<void(const BrSummary&, ByteReader&)>& parse) const;
  BrSummary write(BrSnapshot snapshot);
  ChunkPlace save_blob(const Blob& blob, OwnFile* own);
  ChunkPlace save_chunk(Chunk chunk, OwnFile* own, ChunkReader& spill);
  std::shared_ptr<ChunkFile> link_spill_file(const Path& spill);
  void sync_new_places();
  void remove_unreferenced_files(std::span<const Path> spared = {});

  FileSystem& files_;
  BrFormat format_;
  Path manifest_;
  ChunkStore store_;
  Saved saved_;
  Saved next_;
  std::vector<ChunkPlace> unsynced_;
};

}  // namespace redogate::extract
