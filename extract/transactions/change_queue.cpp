#include "extract/transactions/change_queue.h"

#include <algorithm>

namespace redogate::extract {
namespace {

constexpr std::size_t kFirstTailBytes = 256;
constexpr std::size_t kReusedTailBytes = 4 * kKiB;

std::uint64_t next_chunk_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

}  // namespace

bool deserves_own_file(const std::vector<Chunk>& chunks) {
  constexpr std::size_t kMostSharedChunks = 16;  // Or a transaction that trickles on would keep every shared file.
  if (chunks.size() > kMostSharedChunks) return true;
  std::uint64_t bytes = 0;
  for (const Chunk& chunk : chunks) bytes += chunk.used;
  return bytes >= ChangeQueue::kChunkBytes;
}

void ChangeQueue::make_room(std::size_t entry_bytes) {
  const std::size_t doubled = std::clamp(tail_.capacity() * 2, kFirstTailBytes, kChunkBytes);
  if (tail_.size() + entry_bytes > kChunkBytes) seal();
  tail_.reserve(std::max(doubled, tail_.size() + entry_bytes));
}

const std::vector<Chunk>& ChangeQueue::seal() {
  if (tail_.empty()) return chunks_;
  const auto used = static_cast<std::uint32_t>(tail_.size());
  sealed_bytes_ += used;
  sealed_memory_bytes_ += tail_.capacity();
  chunks_.push_back({.id = next_chunk_id(), .used = used, .memory = std::make_shared<ByteBuffer>(std::move(tail_))});
  return chunks_;
}

void ChangeQueue::truncate(std::uint64_t size) {
  tail_.truncate(size - std::min(size, sealed_bytes_));
  while (sealed_bytes_ > size) {
    Chunk& last = chunks_.back();
    const auto cut = static_cast<std::uint32_t>(std::min<std::uint64_t>(sealed_bytes_ - size, last.used));
    sealed_bytes_ -= cut;
    last.used -= cut;
    if (last.used > 0) break;
    if (last.memory) sealed_memory_bytes_ -= last.memory->capacity();
    chunks_.pop_back();
  }
  chunks_on_disk_ = std::min(chunks_on_disk_, chunks_.size());
}

void ChangeQueue::clear() {
  truncate(0);
  chunks_.shrink_to_fit();
  tail_.reset(kReusedTailBytes);
  spill_file_.reset();
}

void ChangeQueue::spill(ChunkStore& store) {
  OwnFile* const own = deserves_own_file(seal()) ? &spill_file_ : nullptr;
  for (; chunks_on_disk_ < chunks_.size(); ++chunks_on_disk_) {
    Chunk& chunk = chunks_[chunks_on_disk_];
    chunk.place = store.append(own, chunk.memory->view().substr(0, chunk.used));
    sealed_memory_bytes_ -= std::exchange(chunk.memory, nullptr)->capacity();
  }
  tail_.reset(0);
}

const std::vector<Chunk>& ChangeQueue::share() {
  if (const auto file = spill_file_.lock()) file->shared_size = file->size;
  return seal();
}

void ChangeQueue::give_back_room(ChunkStore& store) {
  const auto file = spill_file_.lock();
  if (!file || chunks_on_disk_ == 0) return;
  const ChunkPlace& last = chunks_[chunks_on_disk_ - 1].place;
  if (last.file == file) store.shrink(*file, last.offset + last.size);
}

const Chunk& ChangeQueue::adopt(ChunkPlace place, std::uint32_t used) {
  ++chunks_on_disk_;
  sealed_bytes_ += used;
  return chunks_.emplace_back(Chunk{.id = next_chunk_id(), .used = used, .place = std::move(place)});
}

void ChangeQueue::read(FileSystem& files, const std::function<void(Bytes)>& take) const {
  if (!chunks_.empty()) {
    ChunkReader disk{files};
    for (const Chunk& chunk : chunks_) {
      take((chunk.memory ? chunk.memory->view() : disk.read(chunk.place)).substr(0, chunk.used));
    }
  }
  take(tail_.view());
}

}  // namespace redogate::extract
