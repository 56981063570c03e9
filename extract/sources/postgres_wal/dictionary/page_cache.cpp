#include "extract/sources/postgres_wal/dictionary/page_cache.h"

#include <fmt/core.h>

#include "extract/sources/postgres_wal/datum/tuple.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kEndOfSlotsOffset = 12;  // PageHeaderData.pd_lower
constexpr std::size_t kFirstSlotOffset = 24;   // PageHeaderData.pd_linp

struct ItemIdData {
  std::uint32_t bits;

  std::size_t offset() const { return bits & 0x7FFF; }      // lp_off
  bool has_tuple() const { return (bits >> 15 & 3) == 1; }  // lp_flags is LP_NORMAL.
  std::size_t length() const { return bits >> 17; }         // lp_len
};

[[noreturn]] void throw_absent(PageId page, std::uint16_t slot) {
  throw Malformed{fmt::format(
      "a catalog change refers to slot {} of page {} in file {}, which the log has not shown, as happens if "
      "full_page_writes was off",
      slot, page.number, filenode_of(page.file))};
}

}  // namespace

void PageCache::load_image(PageId page, std::span<const char, kPageBytes> image, Lsn at) {
  const Bytes bytes{image.data(), image.size()};
  std::vector<Bytes> tuples;
  const std::size_t end_of_slots = read_at<std::uint16_t>(bytes, kEndOfSlotsOffset, "a page header");
  for (std::size_t offset = kFirstSlotOffset; offset < end_of_slots; offset += sizeof(ItemIdData)) {
    const ItemIdData slot{read_at<std::uint32_t>(bytes, offset, "a page's slot")};
    Bytes& tuple = tuples.emplace_back();
    if (!slot.has_tuple()) continue;
    const Bytes stored = ByteReader{bytes_from(bytes, slot.offset(), "a tuple")}.take(slot.length(), "a tuple");
    tuple = bytes_from(stored, kUnloggedTupleBytes, "a tuple's header");
  }
  put(page, {at, at, std::move(tuples)});
}

void PageCache::start_empty(PageId page, Lsn at) { put(page, {at, at, {}}); }

Bytes PageCache::tuple(PageId page, std::uint16_t slot) const {
  const auto found = pages_.find(page);
  if (found == pages_.end() || slot == 0 || slot > found->second.tuples.size()) throw_absent(page, slot);
  const Bytes tuple = found->second.tuples[slot - 1U];
  if (tuple.empty()) throw_absent(page, slot);
  return tuple;
}

void PageCache::store(PageId page, std::uint16_t slot, Bytes tuple, Lsn at) {
  const auto found = pages_.find(page);
  if (found == pages_.end() || slot == 0) throw_absent(page, slot);
  Page& changed = found->second;
  if (slot > changed.tuples.size()) changed.tuples.resize(slot);
  changed.tuples[slot - 1U] = tuple;
  changed.changed = at;
  put(page, changed);
}

void PageCache::blank_values_beyond(PageId page, std::size_t kept_bytes) {
  const auto found = pages_.find(page);
  if (found == pages_.end()) return;
  std::vector<std::string> blanked{found->second.tuples.begin(), found->second.tuples.end()};
  for (std::string& tuple : blanked) {
    const std::size_t size = tuple.size();
    if (size > 0) tuple.erase(std::min(tuple_header_bytes(tuple) + kept_bytes, size)).resize(size);
  }
  put(page, {found->second.loaded, found->second.changed, {blanked.begin(), blanked.end()}});
}

void PageCache::keep_only_loaded_since(Lsn redo) {
  std::erase_if(pages_, [&](const auto& entry) { return entry.second.loaded < redo; });
}

void PageCache::forget_changed_since(Lsn fork) {
  std::erase_if(pages_, [&](const auto& entry) { return entry.second.changed >= fork; });
}

void PageCache::put(PageId id, const Page& page) {
  ByteBuffer out;
  out.reserve(kPageBytes);
  out.put(static_cast<std::uint64_t>(id.file));
  out.put(id.number);
  out.put(page.loaded.value);
  out.put(page.changed.value);
  out.put_varint(page.tuples.size());
  for (const Bytes tuple : page.tuples) out.put_string(tuple);
  restore(to_blob(out.view()));
}

void PageCache::restore(const Blob& saved) {
  ByteReader reader{*saved};
  Page& page = pages_[PageId{FileId{reader.read<std::uint64_t>("a page's file")},
                             reader.read<std::uint32_t>("a page's number")}];
  page.loaded = {reader.read<std::uint64_t>("a page's LSN")};
  page.changed = {reader.read<std::uint64_t>("a page's LSN")};
  page.tuples.resize(reader.read_count("a page's tuples"));
  for (Bytes& tuple : page.tuples) tuple = reader.read_string("a tuple");
  page.encoded = saved;
}

std::vector<Blob> PageCache::save() const {
  std::vector<Blob> saved;
  saved.reserve(pages_.size());
  for (const auto& [id, page] : pages_) saved.push_back(page.encoded);
  return saved;
}

}  // namespace redogate::extract
