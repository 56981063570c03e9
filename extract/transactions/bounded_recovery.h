// BR checkpoints: all that capture knows as of one record, so that a restart needs no earlier log.
//
// A folder holds a manifest and the files that it names. Those are only ever appended to or removed, and are durable
// before the manifest is replaced, so a checkpoint is atomic and writes only what is new.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "common/base/error.h"
#include "extract/transactions/capture.h"

namespace redogate::extract {

Blob to_blob(const Dictionary& dictionary);
using redogate::to_blob;

// Immutable, so that another thread can write it while capture goes on.
struct BrSnapshot {
  struct Open {
    TransactionFacts facts;
    std::vector<Chunk> chunks;
  };

  Progress progress;
  Blob dictionary;
  std::vector<Blob> pages;
  std::vector<Open> transactions;
};

struct BrSummary {
  ReadPosition position;
  Timestamp taken{};
  std::uint64_t transactions = 0;
  std::uint64_t bytes = 0;  // Of those transactions.
};

// Of a checkpoint that failed to load: whether the cause lies outside it, and can pass or be mended.
bool may_be_whole_despite(const Error& error);

class BoundedRecovery {
 public:
  // `instance` tells this extract's checkpoints from those of another group of the same name.
  BoundedRecovery(FileSystem& files, const Path& folder, std::uint64_t instance, std::string master_key = "");

  const Path& folder() const { return store_.folder(); }

  // These two give nothing if there is no checkpoint, and throw an Error that says why if it is unusable.
  std::optional<BrSummary> read_summary() const;
  std::optional<CaptureStart> load();  // Verifies every byte.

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
  Path manifest_;
  ChunkStore store_;
  Saved saved_;
  Saved next_;
  std::vector<ChunkPlace> unsynced_;
};

}  // namespace redogate::extract
