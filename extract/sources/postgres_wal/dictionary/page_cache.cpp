#include "extract/sources/postgres_wal/dictionary/page_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "extract/sources/postgres_wal/datum/tuple.h"
#include "extract/sources/postgres_wal/wal/heap_page.h"

namespace redogate::extract {
namespace {

[[noreturn]] void throw_absent(PageId page, std::uint16_t slot) {
  throw Malformed{fmt::format(
      "a catalog change refers to slot {} of page {} in file {}, which the log has not shown, as happens if "
      "full_page_writes was off",
      slot, page.number, filenode_of(page.file))};
}

PageId read_page_id(ByteReader& reader) {
  return {FileId{reader.read<std::uint64_t>("a page's file")}, reader.read<std::uint32_t>("a page's number")};
}

}  // namespace

void PageCache::load_image(PageId page, std::span<const char, kPageBytes> image, Lsn at) {
  const Bytes bytes{image.data(), image.size()};
  std::vector<Bytes> tuples;
  const std::size_t end_of_slots = read_at<std::uint16_t>(bytes, heap_page::kEndOfSlots, "a page header");
  for (std::size_t offset = heap_page::kFirstSlot; offset < end_of_slots; offset += sizeof(ItemIdData)) {
    const ItemIdData slot{read_at<std::uint32_t>(bytes, offset, "a page's slot")};
    Bytes& tuple = tuples.emplace_back();
    if (!slot.has_tuple()) continue;
    const Bytes stored = ByteReader{bytes_from(bytes, slot.offset(), "a tuple")}.take(slot.length(), "a tuple");
    tuple = bytes_from(stored, kUnloggedTupleBytes, "a tuple's header");
  }
  keep_version(page, at);
  put({page}, {at, at, std::move(tuples)});
}

void PageCache::start_empty(PageId page, Lsn at) {
  keep_version(page, at);
  put({page}, {at, at, {}});
}

const PageCache::Page* PageCache::find(PageId page) const {
  const auto found = pages_.find({page});
  return found == pages_.end() ? nullptr : &found->second;
}

bool PageCache::has(TupleId id) const {
  const Page* page = find(id.page);
  return page != nullptr && id.slot != 0 && id.slot <= page->tuples.size() && !page->tuples[id.slot - 1U].empty();
}

Bytes PageCache::tuple(PageId page, std::uint16_t slot) const {
  if (!has({page, slot})) throw_absent(page, slot);
  return find(page)->tuples[slot - 1U];
}

void PageCache::store(PageId page, std::uint16_t slot, Bytes tuple, Lsn at) {
  const auto found = pages_.find({page});
  if (found == pages_.end() || slot == 0) throw_absent(page, slot);
  Page& changed = found->second;
  if (slot > changed.tuples.size()) changed.tuples.resize(slot);
  changed.tuples[slot - 1U] = tuple;
  changed.changed = at;
  put({page}, changed);
}

void PageCache::expect_change(PageId page, Lsn redo, Lsn at) {
  const Page* known = find(page);
  if (known == nullptr) return start_empty(page, at);
  if (known->changed < redo) keep_version(page, at);
}

void PageCache::keep_version(PageId page, Lsn until) {
  if (const Page* known = find(page); known != nullptr && known->changed < until) put({page, until}, *known);
}

void PageCache::blank_values_beyond(PageId page, std::size_t kept_bytes) {
  const Page* known = find(page);
  if (known == nullptr) return;
  std::vector<std::string> blanked{known->tuples.begin(), known->tuples.end()};
  for (std::string& tuple : blanked) {
    const std::size_t size = tuple.size();
    if (size > 0) tuple.erase(std::min(tuple_header_bytes(tuple) + kept_bytes, size)).resize(size);
  }
  put({page}, {known->loaded, known->changed, {blanked.begin(), blanked.end()}});
}

// The later a page was changed, the likelier it is that this came after a standby's restartpoint.
void PageCache::trim(const Limits& limits, const std::function<Worth(FileId)>& worth_of) {
  std::vector<std::tuple<Worth, Lsn, Lsn, PageId>> spare;
  for (const auto& [version, page] : pages_) {
    if (version.until == kStillHolds && (page.changed >= limits.recent || version.page == limits.wanted)) continue;
    const Worth worth = version.until < limits.oldest ? Worth::kNone : worth_of(version.page.file);
    spare.emplace_back(worth, version.until, page.changed, version.page);
  }
  std::ranges::sort(spare, std::greater{});
  std::uint64_t bytes = 0;
  for (const auto& [worth, until, changed, id] : spare) {
    const auto page = pages_.find({id, until});
    bytes += page->second.encoded->size() + page->second.tuples.size() * sizeof(Bytes);
    if (worth == Worth::kNone || bytes > limits.spare_bytes) pages_.erase(page);
  }
}

void PageCache::forget_file(FileId file) {
  std::erase_if(pages_, [&](const auto& entry) { return entry.first.page.file == file; });
}

void PageCache::go_back_to(Lsn at) {
  for (const auto& [version, page] : std::exchange(pages_, {})) {
    if (page.changed >= at) continue;
    if (version.until < at || version.until == kStillHolds) {
      pages_.insert_or_assign(version, page);
    } else {
      put({version.page}, page);
    }
  }
}

void PageCache::fill_from(const PageCache& other) {
  for (const auto& [version, page] : other.pages_) {
    const auto [own, is_new] = pages_.try_emplace(version, page);
    if (is_new) continue;
    Page filled = own->second;
    filled.changed = std::max(filled.changed, page.changed);
    filled.tuples.resize(std::max(filled.tuples.size(), page.tuples.size()));
    for (std::size_t slot = 0; slot < page.tuples.size(); ++slot) {
      if (filled.tuples[slot].empty()) filled.tuples[slot] = page.tuples[slot];
    }
    put(version, filled);
  }
}

void PageCache::put(Version version, const Page& page) {
  ByteBuffer out;
  out.reserve(kPageBytes);
  out.put(static_cast<std::uint64_t>(version.page.file));
  out.put(version.page.number);
  out.put(page.loaded.value);
  out.put(page.changed.value);
  out.put_varint(page.tuples.size());
  for (const Bytes tuple : page.tuples) out.put_string(tuple);
  if (version.until != kStillHolds) put_lsn(out, version.until);
  restore(to_blob(out.view()));
}

void PageCache::restore(const Blob& saved) {
  ByteReader reader{*saved};
  const PageId id = read_page_id(reader);
  Page page{read_lsn(reader), read_lsn(reader), {}, saved};
  page.tuples.resize(reader.read_count("a page's tuples"));
  for (Bytes& tuple : page.tuples) tuple = reader.read_string("a tuple");
  pages_.insert_or_assign({id, reader.done() ? kStillHolds : read_lsn(reader)}, std::move(page));
}

std::pair<PageId, Lsn> PageCache::head_of(Bytes saved) {
  ByteReader reader{saved};
  const PageId id = read_page_id(reader);
  read_lsn(reader);
  return {id, read_lsn(reader)};
}

void PageCache::take_out(FileId file, std::vector<Blob>& saved) {
  for (auto page = pages_.lower_bound({{file, 0}, Lsn{}}); page != pages_.end() && page->first.page.file == file;
       page = pages_.erase(page)) {
    if (page->first.until == kStillHolds) saved.push_back(page->second.encoded);
  }
}

std::vector<Blob> PageCache::save(Lsn before) const {
  std::vector<Blob> saved;
  saved.reserve(pages_.size());
  for (const auto& [version, page] : pages_) {
    if (page.changed < before) saved.push_back(page.encoded);
  }
  return saved;
}

}  // namespace redogate::extract
