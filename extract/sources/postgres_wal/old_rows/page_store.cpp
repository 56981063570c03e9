#include "extract/sources/postgres_wal/old_rows/page_store.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/error.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kFewestInMemory = 16;
constexpr std::size_t kShareOfOldPages = 4;
constexpr std::size_t kShareSpilledAtOnce = 8;  // So that the sort is rare.

}  // namespace

std::uint64_t PageStore::memory_bytes() const {
  return in_memory_.size() * sizeof(Held) + spilled_.bucket_count() * sizeof(std::pair<PageId, Spilled>);
}

std::optional<Lsn> PageStore::changed_at(PageId id) const {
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
  const Spilled spilled = found->second;
  if (!reader_) reader_.emplace(files_);
  const Bytes saved = reader_->read(
      {slot_.file, std::uint64_t{spilled.slot} * slot_.size, slot_.size, spilled.crc, slot_.is_encrypted});
  Held& held = make(id);
  held.changed = spilled.changed;
  held.page.restore(saved);
  return &held;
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
    free_slots_.push_back(found->second.slot);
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
    write_out(id, *in_memory_.at(id));
    in_memory_.erase(id);
  }
  spill_.close();
}

void PageStore::write_out(PageId id, const Held& held) {
  if (!free_slots_.empty()) {
    const std::uint32_t slot = free_slots_.back();
    spilled_[id] = {held.changed, slot,
                    spill_.overwrite(slot_.file, std::uint64_t{slot} * slot_.size, held.page.bytes())};
    return free_slots_.pop_back();
  }
  if (limits_.disk_bytes && spill_.bytes_referenced() + kPageBytes > *limits_.disk_bytes) {
    throw Error{Code::kCacheFull,
                fmt::format("the pages that old rows are taken from need more than the {} bytes that CACHEDIRECTORY {} "
                            "is limited to",
                            *limits_.disk_bytes, spill_.folder().string()),
                "Raise or remove that limit and start the extract again."};
  }
  OwnFile file = slot_.file;
  slot_ = spill_.append(&file, held.page.bytes());
  spilled_[id] = {held.changed, static_cast<std::uint32_t>(slot_.offset / slot_.size), slot_.crc};
}

void PageStore::forget_spilled(const std::function<bool(PageId, Lsn)>& is_gone) {
  boost::unordered::erase_if(spilled_, [&](const auto& entry) {
    const bool goes = is_gone(entry.first, entry.second.changed);
    if (goes) free_slots_.push_back(entry.second.slot);
    return goes;
  });
  if (!spilled_.empty()) return;
  spilled_ = decltype(spilled_){};
  free_slots_ = {};
  reader_.reset();
  slot_ = {};  // This removes the file.
}

void PageStore::forget_files(const std::function<bool(FileId)>& is_gone) {
  latest_ = nullptr;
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
