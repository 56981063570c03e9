// The records that change rows, as laid out in access/heapam_xlog.h.
//
// A tuple here is in its "logged form": xl_heap_header, the null bitmap and the values. That is the tuple as a page
// stores it, without the first 18 bytes of HeapTupleHeaderData. A "slot" is PostgreSQL's OffsetNumber: the number of a
// tuple within its page, from 1.
#pragma once

#include <optional>

#include "common/base/byte_reader.h"
#include "extract/sources/postgres_wal/wal/record.h"

namespace redogate::extract {

enum class HeapOperation : std::uint8_t { kInsert, kMultiInsert, kUpdate, kDelete, kConfirm, kInPlace };

struct HeapEvent {
  HeapOperation operation = HeapOperation::kInsert;
  const BlockReference* block = nullptr;      // Of the new tuple, or of the deleted one.
  const BlockReference* old_block = nullptr;  // Of an update's old tuple.
  std::uint16_t slot = 0;
  std::uint16_t old_slot = 0;

  bool logical = false;         // The server logged it for replication: block->data holds whole tuples.
  bool speculative = false;     // An upsert's insert, which counts only once it is confirmed.
  bool ends_batch = true;       // No later record of a COPY uses the TOAST values that came before this one.
  bool borrows_prefix = false;  // A catalog update that leaves out what it shares with the old tuple.
  bool borrows_suffix = false;
  bool old_is_whole = false;  // Else old_tuple has the key, and NULL in the other columns.
  Bytes old_tuple{};

  std::uint16_t row_count = 0;  // These two are of a multi-insert.
  Bytes slots{};                // Empty if they count from 1.

  bool has_old_tuple() const { return operation == HeapOperation::kUpdate || operation == HeapOperation::kDelete; }
  const BlockReference& block_of_old_tuple() const { return operation == HeapOperation::kUpdate ? *old_block : *block; }
  std::uint16_t slot_of_old_tuple() const { return operation == HeapOperation::kUpdate ? old_slot : slot; }
  std::uint16_t slot_of_row(std::size_t row) const {
    return slots.empty() ? static_cast<std::uint16_t>(row + 1) : load<std::uint16_t>(slots.data() + row * 2);
  }
};

// Nothing for the records of RM_HEAP_ID and RM_HEAP2_ID that change no row. All here throw Malformed.
std::optional<HeapEvent> parse_heap_event(const Record& record);
// The same in two steps, for the hot path: clearing an empty optional of that size takes as long as the parsing.
std::optional<HeapOperation> heap_operation(const Record& record);
HeapEvent parse_heap_event(const Record& record, HeapOperation operation);

// Of an update or delete: what it leaves in the old tuple's t_xmax.
inline std::uint32_t new_xmax_of_old_tuple(const Record& record) {
  return read_at<std::uint32_t>(record.main_data, 0, "a row's xmax");
}

// Takes the next tuple from the block data of a multi-insert.
Bytes take_batch_tuple(ByteReader& data);

struct TruncateEvent {
  Oid database = 0;
  Bytes tables;  // Their OIDs.
};

std::optional<TruncateEvent> parse_truncate_event(const Record& record);

}  // namespace redogate::extract
