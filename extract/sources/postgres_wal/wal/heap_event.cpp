#include "extract/sources/postgres_wal/wal/heap_event.h"

#include <algorithm>

namespace redogate::extract {
namespace {

constexpr std::uint8_t kOperationMask = 0x70;    // XLOG_HEAP_OPMASK
constexpr std::uint8_t kPageStartsEmpty = 0x80;  // XLOG_HEAP_INIT_PAGE
constexpr std::uint8_t kInsert = 0x00;           // XLOG_HEAP_INSERT
constexpr std::uint8_t kDelete = 0x10;           // XLOG_HEAP_DELETE
constexpr std::uint8_t kUpdate = 0x20;           // XLOG_HEAP_UPDATE
constexpr std::uint8_t kTruncate = 0x30;         // XLOG_HEAP_TRUNCATE
constexpr std::uint8_t kHotUpdate = 0x40;        // XLOG_HEAP_HOT_UPDATE
constexpr std::uint8_t kConfirm = 0x50;          // XLOG_HEAP_CONFIRM
constexpr std::uint8_t kInPlace = 0x70;          // XLOG_HEAP_INPLACE
constexpr std::uint8_t kMultiInsert = 0x50;      // XLOG_HEAP2_MULTI_INSERT

constexpr std::uint8_t kInsertEndsBatch = 0x02;      // XLH_INSERT_LAST_IN_MULTI
constexpr std::uint8_t kInsertSpeculative = 0x04;    // XLH_INSERT_IS_SPECULATIVE
constexpr std::uint8_t kInsertLogical = 0x08;        // XLH_INSERT_CONTAINS_NEW_TUPLE
constexpr std::uint8_t kDeleteHasOldRow = 0x02;      // XLH_DELETE_CONTAINS_OLD_TUPLE
constexpr std::uint8_t kDeleteHasOldKey = 0x04;      // XLH_DELETE_CONTAINS_OLD_KEY
constexpr std::uint8_t kDeleteUndoesUpsert = 0x08;   // XLH_DELETE_IS_SUPER
constexpr std::uint8_t kUpdateHasOldRow = 0x04;      // XLH_UPDATE_CONTAINS_OLD_TUPLE
constexpr std::uint8_t kUpdateHasOldKey = 0x08;      // XLH_UPDATE_CONTAINS_OLD_KEY
constexpr std::uint8_t kUpdateLogical = 0x10;        // XLH_UPDATE_CONTAINS_NEW_TUPLE
constexpr std::uint8_t kUpdateBorrowsPrefix = 0x20;  // XLH_UPDATE_PREFIX_FROM_OLD
constexpr std::uint8_t kUpdateBorrowsSuffix = 0x40;  // XLH_UPDATE_SUFFIX_FROM_OLD

constexpr std::size_t kTupleHeaderBytes = 5;  // SizeOfHeapHeader

// Offsets in the structs of these names.
namespace xl_heap_delete {
constexpr std::size_t kSlot = 4;   // offnum
constexpr std::size_t kFlags = 7;  // flags
constexpr std::size_t kBytes = 8;  // SizeOfHeapDelete
}  // namespace xl_heap_delete

namespace xl_heap_update {
constexpr std::size_t kOldSlot = 4;   // old_offnum
constexpr std::size_t kFlags = 7;     // flags
constexpr std::size_t kNewSlot = 12;  // new_offnum
constexpr std::size_t kBytes = 14;    // SizeOfHeapUpdate
}  // namespace xl_heap_update

namespace xl_heap_truncate {
constexpr std::size_t kDatabase = 0;    // dbId
constexpr std::size_t kTableCount = 4;  // nrelids
constexpr std::size_t kBytes = 12;      // SizeOfHeapTruncate
}  // namespace xl_heap_truncate

// xl_heap_insert
void parse_insert(ByteReader data, HeapEvent& event) {
  event.slot = data.read<std::uint16_t>("an insert's slot");
  const auto flags = data.read<std::uint8_t>("an insert's flags");
  event.logical = (flags & kInsertLogical) != 0;
  event.speculative = (flags & kInsertSpeculative) != 0;
}

// xl_heap_multi_insert
void parse_multi_insert(ByteReader data, bool page_starts_empty, HeapEvent& event) {
  const auto flags = data.read<std::uint8_t>("a multi-insert's flags");
  data.skip(1, "a multi-insert's padding");
  event.logical = (flags & kInsertLogical) != 0;
  event.ends_batch = (flags & kInsertEndsBatch) != 0;
  event.row_count = data.read<std::uint16_t>("a multi-insert's count");
  if (!page_starts_empty) event.slots = data.take(std::size_t{event.row_count} * 2, "a multi-insert's slots");
}

void parse_delete(ByteReader data, HeapEvent& event) {
  const char* fixed = data.take(xl_heap_delete::kBytes, "a delete").data();
  const auto flags = load<std::uint8_t>(fixed + xl_heap_delete::kFlags);
  event.slot = load<std::uint16_t>(fixed + xl_heap_delete::kSlot);
  // No flag marks a delete as logged for replication, so all count but the one that takes back a failed upsert.
  event.logical = (flags & kDeleteUndoesUpsert) == 0;
  event.old_is_whole = (flags & kDeleteHasOldRow) != 0;
  if ((flags & (kDeleteHasOldRow | kDeleteHasOldKey)) != 0) event.old_tuple = data.rest();
}

void parse_update(ByteReader data, const Record& record, HeapEvent& event) {
  const char* fixed = data.take(xl_heap_update::kBytes, "an update").data();
  const auto flags = load<std::uint8_t>(fixed + xl_heap_update::kFlags);
  const BlockReference* other_page = record.find_block(1);  // The old tuple's, if the new one went elsewhere.
  event.old_block = other_page != nullptr && other_page->main_fork ? other_page : event.block;
  event.old_slot = load<std::uint16_t>(fixed + xl_heap_update::kOldSlot);
  event.slot = load<std::uint16_t>(fixed + xl_heap_update::kNewSlot);
  event.logical = (flags & kUpdateLogical) != 0;
  event.borrows_prefix = (flags & kUpdateBorrowsPrefix) != 0;
  event.borrows_suffix = (flags & kUpdateBorrowsSuffix) != 0;
  event.old_is_whole = (flags & kUpdateHasOldRow) != 0;
  if ((flags & (kUpdateHasOldRow | kUpdateHasOldKey)) != 0) event.old_tuple = data.rest();
}

}  // namespace

std::optional<HeapOperation> heap_operation(const Record& record) {
  const int code = record.info & kOperationMask;
  if (record.manager == ResourceManager::kHeap2) {
    return code == kMultiInsert ? std::optional{HeapOperation::kMultiInsert} : std::nullopt;
  }
  switch (code) {
    case kInsert: return HeapOperation::kInsert;
    case kDelete: return HeapOperation::kDelete;
    case kUpdate:
    case kHotUpdate: return HeapOperation::kUpdate;
    case kConfirm: return HeapOperation::kConfirm;
    case kInPlace: return HeapOperation::kInPlace;
    default: return std::nullopt;
  }
}

[[gnu::flatten]] HeapEvent parse_heap_event(const Record& record, HeapOperation operation) {
  HeapEvent event;
  event.operation = operation;
  event.block = &record.heap_block();
  ByteReader data{record.main_data};
  switch (operation) {
    case HeapOperation::kInsert: parse_insert(data, event); break;
    case HeapOperation::kMultiInsert: parse_multi_insert(data, (record.info & kPageStartsEmpty) != 0, event); break;
    case HeapOperation::kDelete: parse_delete(data, event); break;
    case HeapOperation::kUpdate: parse_update(data, record, event); break;
    case HeapOperation::kConfirm:  // xl_heap_confirm and xl_heap_inplace both begin with offnum.
    case HeapOperation::kInPlace:
      event.slot = data.read<std::uint16_t>("a row's slot");
      event.logical = operation == HeapOperation::kConfirm;
      break;
  }
  return event;
}

std::optional<HeapEvent> parse_heap_event(const Record& record) {
  const auto operation = heap_operation(record);
  return operation ? std::optional{parse_heap_event(record, *operation)} : std::nullopt;
}

// xl_multi_insert_tuple: datalen, and then a tuple in the logged form. Each begins at an even offset.
Bytes take_batch_tuple(ByteReader& data) {
  const std::size_t size = kTupleHeaderBytes + data.read<std::uint16_t>("a tuple's length");
  const Bytes tuple = data.take(size, "a tuple");
  data.skip(std::min(size % 2, data.rest().size()), "padding");
  return tuple;
}

std::optional<TruncateEvent> parse_truncate_event(const Record& record) {
  if (record.manager != ResourceManager::kHeap || (record.info & kOperationMask) != kTruncate) return std::nullopt;
  ByteReader data{record.main_data};
  const char* fixed = data.take(xl_heap_truncate::kBytes, "a truncate").data();
  const std::size_t count = load<std::uint32_t>(fixed + xl_heap_truncate::kTableCount);
  return TruncateEvent{.database = load<Oid>(fixed + xl_heap_truncate::kDatabase),
                       .tables = data.take(count * sizeof(Oid), "a truncate's tables")};
}

}  // namespace redogate::extract
