#include "extract/sources/postgres_wal/old_rows/page_store.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/error.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kFewestInMemory = 16;
constexpr std::size_t kShareOfOldPages = 4;
constexpr std::size_t kMostSavedUnused = 256;   // So a table that only gets inserts does not slow a BR checkpoint.
constexpr std::size_t kShareSpilledAtOnce = 8;  // So that the sort is rare.

struct SavedPage {
  static constexpr std::size_t kBytes = sizeof(FileId) + sizeof(PageId::number) + sizeof(Lsn) + kPageBytes;

  PageId id;
  const PageStore::Held& held;

  static std::size_t encoded_size() { return kBytes; }
};

void store_entry(char* to, const SavedPage& saved) {
  store(to, static_cast<std::uint64_t>(saved.id.file));
  store(to + sizeof(FileId), saved.id.number);
  store(to + sizeof(FileId) + sizeof(PageId::number), saved.held.changed.value);
  saved.held.page.bytes().copy(to + SavedPage::kBytes - kPageBytes, kPageBytes);
}

}  // namespace

std::uint64_t PageStore::memory_bytes() const {
  return in_memory_.size() * sizeof(Held) + spilled_.bucket_count() * sizeof(std::pair<PageId, Spilled>);
}

std::optional<Lsn> PageStore::changed_at(PageId id) const {
  if (latest_ != nullptr && latest_id_ == id) return latest_->changed;
  if (const auto held = in_memory_.find(id); held != in_memory_.end()) return held->second->changed;
  const auto spilled = spilled_.find(id);
  return spilled == spilled_.end() ? std::nullopt : std::optional{spilled->second.changed};
}

PageStore::Held* PageStore::look_up(PageId id) {
  const auto found = in_memory_.find(id);
  if (found == in_memory_.end()) return nullptr;
  latest_id_ = id;
  return latest_ = found->second.get();
}

PageStore::Held* PageStore::find(PageId id) {
  if (Held* held = find_in_memory(id)) return held;
  const auto found = spilled_.find(id);
  if (found == spilled_.end()) return nullptr;
  if (!reader_) reader_.emplace(files_);
  ByteReader saved{reader_->read(place_of(found->second))};
  return find_in_memory(restore_page(saved));
}

ChunkPlace PageStore::place_of(const Spilled& spilled) const {
  const ChunkPlace& any = spill_files_.at(spilled.file).slot;
  return {any.file, std::uint64_t{spilled.slot} * any.size, any.size, spilled.crc, any.is_encrypted};
}

PageId PageStore::restore_page(ByteReader& saved) {
  const PageId id{FileId{saved.read<std::uint64_t>("a page's file")}, saved.read<std::uint32_t>("a page's number")};
  const Lsn changed = read_lsn(saved);
  const Bytes bytes = saved.take(kPageBytes, "a page");
  Held& held = make(id);
  held.changed = changed;
  held.page.restore(bytes);
  return id;
}

void PageStore::release(const Spilled& spilled) {
  const auto file = spill_files_.find(spilled.file);
  if (spilled.file == own_file_) free_slots_.push_back(spilled.slot);
  if (--file->second.pages > 0) return;
  if (spilled.file == own_file_) free_slots_ = {};
  spill_files_.erase(file);  // This removes the file.
}

PageStore::Held& PageStore::make(PageId id) {
  if (Held* held = find_in_memory(id)) return *held;
  forget(id);
  if (memory_bytes() >= limits_.memory_bytes && in_memory_.size() > kFewestInMemory) make_room();
  latest_id_ = id;
  latest_ = (in_memory_[id] = std::make_unique<Held>()).get();
  return *latest_;
}

void PageStore::forget(PageId id) {
  latest_ = nullptr;
  in_memory_.erase(id);
  if (const auto found = spilled_.find(id); found != spilled_.end()) {
    release(found->second);
    spilled_.erase(found);
  }
}

std::vector<std::pair<Lsn, PageId>> PageStore::oldest_first() const {
  std::vector<std::pair<Lsn, PageId>> pages;
  pages.reserve(in_memory_.size());
  for (const auto& [id, held] : in_memory_) pages.emplace_back(held->changed, id);
  std::ranges::sort(pages);
  return pages;
}

void PageStore::make_room() {
  before_spill_();
  latest_ = nullptr;
  const auto pages = oldest_first();
  for (const auto& [changed, id] : std::span{pages}.first(pages.size() / kShareSpilledAtOnce)) {
    if (!limits_.disk_bytes || used_.contains(id.file)) write_out(id, *in_memory_.at(id));
    in_memory_.erase(id);
  }
  spill_.close();
}

void PageStore::write_out(PageId id, const Held& held) {
  written_.clear();
  store_entry(written_.extend(SavedPage::kBytes), {id, held});
  SpillFile& file = spill_files_[own_file_];
  ++file.pages;
  if (!free_slots_.empty()) {
    const std::uint32_t slot = free_slots_.back();
    spilled_[id] = {held.changed, own_file_, slot,
                    spill_.overwrite(file.slot.file, std::uint64_t{slot} * file.slot.size, written_.view())};
    return free_slots_.pop_back();
  }
  if (limits_.disk_bytes && spill_.bytes_referenced() + kPageBytes > *limits_.disk_bytes) {
    throw Error{Code::kCacheFull,
                fmt::format("the pages that old rows are taken from need more than the {} bytes that CACHEDIRECTORY {} "
                            "is limited to",
                            *limits_.disk_bytes, spill_.folder().string()),
                "Raise or remove that limit and start the extract again."};
  }
  OwnFile own = file.slot.file;
  file.slot = spill_.append(&own, written_.view());
  spilled_[id] = {held.changed, own_file_, static_cast<std::uint32_t>(file.slot.offset / file.slot.size),
                  file.slot.crc};
}

void PageStore::forget_spilled(const std::function<bool(PageId, Lsn)>& is_gone) {
  boost::unordered::erase_if(spilled_, [&](const auto& entry) {
    const bool goes = is_gone(entry.first, entry.second.changed);
    if (goes) release(entry.second);
    return goes;
  });
  reader_.reset();
  if (spilled_.empty()) spilled_ = decltype(spilled_){};
}

std::vector<Chunk> PageStore::save(Lsn changed_since) {
  ChangeQueue all;
  for (const auto& [id, spilled] : spilled_) {
    if (spilled.changed >= changed_since && used_.contains(id.file)) all.adopt(place_of(spilled), SavedPage::kBytes);
  }
  std::size_t unused = 0;
  for (auto pages = oldest_first(); !pages.empty() && pages.back().first >= changed_since; pages.pop_back()) {
    const PageId id = pages.back().second;
    if (used_.contains(id.file) || ++unused <= kMostSavedUnused) all.append(SavedPage{id, *in_memory_.at(id)});
  }
  ++own_file_;
  free_slots_ = {};
  return all.seal();
}

std::set<FileId> PageStore::restore(const std::vector<Chunk>& saved) {
  std::set<FileId> files;
  ChunkReader disk{files_};
  for (const Chunk& chunk : saved) {
    for (ByteReader pages{disk.read(chunk.place)}; !pages.done();)
      note_use(*files.insert(restore_page(pages).file).first);
  }
  used_.clear();
  return files;
}

void PageStore::forget_files(const std::function<bool(FileId)>& is_gone) {
  latest_ = nullptr;
  std::erase_if(used_, is_gone);
  boost::unordered::erase_if(in_memory_, [&](const auto& entry) { return is_gone(entry.first.file); });
  forget_spilled([&](PageId id, Lsn /*changed*/) { return is_gone(id.file); });
}

void PageStore::thin_out_before(Lsn lsn) {
  forget_spilled([&](PageId /*id*/, Lsn changed) { return changed < lsn; });
  auto old = oldest_first();
  std::erase_if(old, [&](const auto& page) { return page.first >= lsn; });
  old.resize(old.size() - std::min(old.size(), limits_.memory_bytes / kShareOfOldPages / sizeof(Held)));
  for (const auto& [changed, id] : old) forget(id);
}

}  // namespace redogate::extract
