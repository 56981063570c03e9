// The entries of one open transaction, in log order: chunks on disk, then chunks in memory, then a growing tail.
#pragma once

#include <functional>
#include <vector>

#include "extract/transactions/chunk_store.h"

namespace redogate::extract {

// Its bytes never change, so another thread may read a copy. A rollback only lowers `used`.
struct Chunk {
  std::uint64_t id = 0;  // Unique within this process.
  std::uint32_t used = 0;
  std::shared_ptr<const ByteBuffer> memory{};  // Null once it is on disk.
  ChunkPlace place{};
};

bool deserves_own_file(const std::vector<Chunk>& chunks);

class ChangeQueue {
 public:
  static constexpr std::size_t kChunkBytes = 256 * kKiB;  // Only a single entry makes one larger.

  // An entry's form is its source's own: it has encoded_size(), and store_entry() writes that many bytes.
  template <typename SourceEntry>
  void append(const SourceEntry& entry) {
    const std::size_t size = entry.encoded_size();
    if (size > tail_.capacity() - tail_.size()) make_room(size);
    store_entry(tail_.extend(size), entry);
  }
  void truncate(std::uint64_t size);  // To an earlier size().
  void clear();                       // Keeps a small buffer for the next transaction.

  std::uint64_t size() const { return sealed_bytes_ + tail_.size(); }
  std::size_t memory_bytes() const { return sealed_memory_bytes_ + tail_.capacity(); }
  bool has_spilled() const { return chunks_on_disk_ > 0; }

  void spill(ChunkStore& store);
  // Ends the tail, so that the chunks are all there is.
  const std::vector<Chunk>& seal();
  const std::vector<Chunk>& share();       // The same, for a BR checkpoint.
  void give_back_room(ChunkStore& store);  // After a truncate.
  // Adds a chunk that is on disk to a queue that has none in memory.
  const Chunk& adopt(ChunkPlace place, std::uint32_t used);

  void read(FileSystem& files, const std::function<void(Bytes entries)>& take) const;

 private:
  void make_room(std::size_t entry_bytes);

  std::vector<Chunk> chunks_;
  std::size_t chunks_on_disk_ = 0;
  std::uint64_t sealed_bytes_ = 0;
  std::size_t sealed_memory_bytes_ = 0;
  ByteBuffer tail_;
  OwnFile spill_file_;
};

}  // namespace redogate::extract
