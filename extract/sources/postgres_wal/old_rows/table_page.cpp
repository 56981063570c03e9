#include "extract/sources/postgres_wal/old_rows/table_page.h"

#include <fmt/core.h>

#include <algorithm>

#include "extract/sources/postgres_wal/datum/tuple.h"

namespace redogate::extract {
namespace {

using namespace heap_page;

constexpr std::size_t kXmaxOffset = 4;  // HeapTupleFields.t_xmax
constexpr std::size_t kTupleAlignment = 8;

std::size_t offset_of_slot(std::size_t slot) { return kFirstSlot + (slot - 1) * sizeof(ItemIdData); }

}  // namespace

void TablePage::start_empty() {
  set_field(kEndOfSlots, kFirstSlot);
  set_field(kStartOfTuples, kPageBytes);
  set_field(kEndOfTuples, kPageBytes);
}

void TablePage::load_image(const BlockReference& block, const WalVersion& version) {
  restore_image(block, version, bytes_);
  if (field(kStartOfTuples) == 0) return start_empty();  // PageIsNew
  check();
}

void TablePage::restore(Bytes saved) {
  saved.copy(bytes_.data(), bytes_.size());
  check();
}

void TablePage::check() const {
  const std::size_t lower = field(kEndOfSlots);
  const std::size_t upper = field(kStartOfTuples);
  if (lower < kFirstSlot || lower > upper || upper > kPageBytes || field(kEndOfTuples) != kPageBytes ||
      slot_count() > kMostSlots)
    throw Malformed{"a table's page has an impossible header"};
  std::size_t used = 0;
  for (std::size_t slot = 1; slot <= slot_count(); ++slot) {
    const ItemIdData found = item(slot);
    if (!found.has_tuple()) continue;
    used += align_up(found.length(), kTupleAlignment);
    if (found.offset() < upper || found.offset() + found.length() > kPageBytes || used > kPageBytes - upper ||
        found.length() < kUnloggedTupleBytes + xl_heap_header::kBytes)
      throw Malformed{fmt::format("slot {} of a table's page points outside its tuples", slot)};
  }
}

std::size_t TablePage::slot_count() const { return (field(kEndOfSlots) - kFirstSlot) / sizeof(ItemIdData); }

ItemIdData TablePage::item(std::size_t slot) const {
  if (slot == 0 || slot > slot_count()) return {};
  return {load<std::uint32_t>(bytes_.data() + offset_of_slot(slot))};
}

void TablePage::set_item(std::size_t slot, ItemIdData item) { store(bytes_.data() + offset_of_slot(slot), item.bits); }

Bytes TablePage::tuple(std::size_t slot) const {
  const ItemIdData found = item(slot);
  return found.has_tuple() ? bytes().substr(found.offset(), found.length()).substr(kUnloggedTupleBytes) : Bytes{};
}

std::uint32_t TablePage::xmax_of(std::size_t slot) const {
  return load<std::uint32_t>(bytes_.data() + item(slot).offset() + kXmaxOffset);
}

bool TablePage::has_room(std::size_t slot, std::size_t bytes) const {
  return std::max(field(kEndOfSlots), offset_of_slot(slot + 1)) + bytes <= field(kStartOfTuples);
}

void TablePage::add(std::size_t slot, Bytes tuple) {
  if (slot == 0 || slot > kMostSlots || tuple.size() < xl_heap_header::kBytes)
    throw Malformed{"a new row has an impossible slot or size"};
  if (item(slot).has_tuple()) throw Malformed{fmt::format("a new row goes into slot {}, which is in use", slot)};
  const std::size_t length = kUnloggedTupleBytes + tuple.size();
  const std::size_t bytes = align_up(length, kTupleAlignment);
  if (!has_room(slot, bytes)) close_gaps();
  if (!has_room(slot, bytes)) throw Malformed{"a new row does not fit its page"};
  for (std::size_t added = slot_count() + 1; added <= slot; ++added) {
    set_item(added, {});
    set_field(kEndOfSlots, offset_of_slot(added + 1));
  }
  const std::size_t offset = field(kStartOfTuples) - bytes;
  set_field(kStartOfTuples, offset);
  tuple.copy(bytes_.data() + offset + kUnloggedTupleBytes, tuple.size());
  set_item(slot, ItemIdData::of_tuple(offset, length));
}

void TablePage::remove(std::size_t slot) {
  if (item(slot).has_tuple()) set_item(slot, {});
}

// This leaves at least the room that the server's page has, since slots with no tuple at the end go too.
void TablePage::close_gaps() {
  const TablePage before = *this;
  std::size_t upper = kPageBytes;
  std::size_t last = 0;
  for (std::size_t slot = 1; slot <= before.slot_count(); ++slot) {
    const ItemIdData found = before.item(slot);
    if (!found.has_tuple()) continue;
    upper -= align_up(found.length(), kTupleAlignment);
    before.bytes().copy(bytes_.data() + upper, found.length(), found.offset());
    set_item(slot, ItemIdData::of_tuple(upper, found.length()));
    last = slot;
  }
  set_field(kEndOfSlots, offset_of_slot(last + 1));
  set_field(kStartOfTuples, upper);
}

}  // namespace redogate::extract
