#include "extract/dictionary/page_cache.h"

#include <fmt/core.h>

#include "extract/datum/tuple.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kEndOfSlotsOffset = 12;
constexpr std::size_t kFirstSlotOffset = 24;
constexpr std::uint32_t kSlotInUse = 1;

[[noreturn]] void throw_absent(PageId page, std::uint16_t slot) {
  throw Malformed{fmt::format("a catalog change refers to slot {} of page {} in file {}, which the log has not shown",
                              slot, page.number, filenode_of(page.file))};
}

}  // namespace

void PageCache::load_image(PageId page, std::span<const char, kPageBytes> image, Lsn at) {
  const Bytes bytes{image.data(), image.size()};
  start_empty(page, at);
  std::vector<std::string>& tuples = pages_.at(page).tuples;
  const std::size_t end_of_slots = read_at<std::uint16_t>(bytes, kEndOfSlotsOffset, "a page header");
  for (std::size_t offset = kFirstSlotOffset; offset < end_of_slots; offset += 4) {
    const auto slot = read_at<std::uint32_t>(bytes, offset, "a page's slot");
    std::string& tuple = tuples.emplace_back();
    if ((slot >> 15 & 3) != kSlotInUse) continue;
    const Bytes stored = ByteReader{bytes_from(bytes, slot & 0x7FFF, "a tuple")}.take(slot >> 17, "a tuple");
    tuple = bytes_from(stored, kUnloggedTupleBytes, "a tuple's header");
  }
}

void PageCache::start_empty(PageId page, Lsn at) {
  ++version_;
  pages_[page] = {.loaded = at, .tuples = {}};
}

Bytes PageCache::tuple(PageId page, std::uint16_t slot) const {
  const auto found = pages_.find(page);
  if (found == pages_.end() || slot == 0 || slot > found->second.tuples.size()) throw_absent(page, slot);
  const std::string& tuple = found->second.tuples[slot - 1U];
  if (tuple.empty()) throw_absent(page, slot);
  return tuple;
}

void PageCache::store(PageId page, std::uint16_t slot, std::string tuple) {
  const auto found = pages_.find(page);
  if (found == pages_.end() || slot == 0) throw_absent(page, slot);
  std::vector<std::string>& tuples = found->second.tuples;
  if (slot > tuples.size()) tuples.resize(slot);
  tuples[slot - 1U] = std::move(tuple);
  ++version_;
}

void PageCache::keep_only_loaded_since(Lsn redo) {
  version_ += std::erase_if(pages_, [&](const auto& entry) { return entry.second.loaded < redo; });
}

void PageCache::save(ByteBuffer& out) const {
  out.put_varint(pages_.size());
  for (const auto& [id, page] : pages_) {
    out.put(static_cast<std::uint64_t>(id.file));
    out.put(id.number);
    out.put(page.loaded.value);
    out.put_varint(page.tuples.size());
    for (const std::string& tuple : page.tuples) out.put_string(tuple);
  }
}

PageCache PageCache::load(ByteReader& reader) {
  PageCache cache;
  for (std::size_t left = reader.read_count("the pages"); left > 0; --left) {
    const FileId file{reader.read<std::uint64_t>("a page's file")};
    Page& page = cache.pages_[{file, reader.read<std::uint32_t>("a page's number")}];
    page.loaded = Lsn{reader.read<std::uint64_t>("a page's LSN")};
    page.tuples.resize(reader.read_count("a page's tuples"));
    for (std::string& tuple : page.tuples) tuple = reader.read_string("a tuple");
  }
  return cache;
}

}  // namespace redogate::extract
