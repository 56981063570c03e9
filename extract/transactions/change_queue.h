// The entries of one open transaction, in log order: chunks on disk, then chunks in memory, then a growing tail.
#pragma once

#include <functional>
#include <vector>

#include "common/daemon/supervisor.h"
#include "extract/transactions/chunk_store.h"
#include "extract/transactions/entry.h"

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

  void append(const Entry& entry) {
    if (const std::size_t size = entry.encoded_size(); size > tail_.capacity() - tail_.size()) make_room(size);
    put_entry(tail_, entry);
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

// `take` also gets the entry's offset in the queue. Throws Malformed.
template <typename Take>
void for_each_entry(FileSystem& files, const ChangeQueue& queue, Take take) {
  std::uint64_t offset = 0;
  queue.read(files, [&](Bytes entries) {
    if (offset > 0) supervisor::feed_watchdog();
    const std::uint64_t end = offset + entries.size();
    for (ByteReader reader{entries}; !reader.done(); offset = end - reader.rest().size())
      take(read_entry(reader), offset);
  });
}

}  // namespace redogate::extract
