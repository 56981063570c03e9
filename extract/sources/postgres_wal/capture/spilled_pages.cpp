#include "extract/sources/postgres_wal/capture/spilled_pages.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/error.h"

namespace redogate::extract {
namespace {

struct PageEntry {
  Bytes page;

  std::size_t encoded_size() const { return varint_size(page.size()) + page.size(); }
};

void store_entry(char* to, const PageEntry& entry) { store_string(to, entry.page); }

}  // namespace

SpilledPages::SpilledPages(FileSystem& files, ChunkStore& store, const std::vector<Chunk>& saved)
    : files_{files}, store_{store} {
  ChunkReader disk{files_};
  try {
    for (const Chunk& chunk : saved) hold(chunk, disk.read(chunk.place));
  } catch (const Malformed& malformed) {
    throw Error{Code::kCheckpointDamaged, fmt::format("the pages in the BR files are damaged: {}", malformed.what()),
                "Remove the group's BR files. The extract then starts from its normal checkpoint."};
  }
}

void SpilledPages::add(const std::vector<Blob>& pages) {
  ChangeQueue queue;
  for (const Blob& page : pages) {
    // A search of the log may have put a copy into the cache.
    if (!chunk_of_.contains(PageCache::head_of(*page).first)) queue.append(PageEntry{*page});
  }
  const std::vector<Chunk> in_memory = queue.seal();
  queue.spill(store_);
  for (std::size_t index = 0; index < in_memory.size(); ++index)
    hold(queue.seal()[index], in_memory[index].memory->view());
}

void SpilledPages::hold(const Chunk& chunk, Bytes entries) {
  Held& held = chunks_[chunk.id] = {chunk};
  for (ByteReader reader{entries}; !reader.done();) {
    const auto [page, changed] = PageCache::head_of(reader.read_string("a page"));
    held.changed = std::max(held.changed, changed);
    held.pages.push_back(page);
    chunk_of_[page] = chunk.id;
  }
}

std::size_t SpilledPages::bring_back(PageId page, PageCache& cache) {
  const auto found = chunk_of_.find(page);
  if (found == chunk_of_.end()) return 0;
  const Held& held = chunks_.at(found->second);
  ChunkReader disk{files_};
  for (ByteReader reader{disk.read(held.chunk.place)}; !reader.done();)
    cache.restore(to_blob(reader.read_string("a page")));
  const std::size_t count = held.pages.size();
  forget(held.chunk.id);
  return count;
}

void SpilledPages::forget(std::uint64_t chunk) {
  for (const PageId page : chunks_.at(chunk).pages) chunk_of_.erase(page);
  chunks_.erase(chunk);
}

void SpilledPages::forget_changed_before(Lsn redo) {
  std::vector<std::uint64_t> old;
  for (const auto& [id, held] : chunks_) {
    if (held.changed < redo) old.push_back(id);
  }
  for (const std::uint64_t id : old) forget(id);
}

std::vector<Chunk> SpilledPages::chunks() const {
  std::vector<Chunk> all;
  all.reserve(chunks_.size());
  for (const auto& [id, held] : chunks_) all.push_back(held.chunk);
  return all;
}

}  // namespace redogate::extract
