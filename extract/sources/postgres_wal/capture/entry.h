// One item in an open transaction's queue. It is not decoded until the transaction commits, because only then is it
// known which dictionary it was written with. Spill and BR files hold entries in this form.
#pragma once

#include "common/base/byte_reader.h"
#include "common/base/hold_up.h"
#include "extract/sources/postgres_wal/wal/heap_event.h"
#include "extract/transactions/change_queue.h"

namespace redogate::extract {

enum class EntryKind : std::uint8_t {
  kInsert = 1,             // XLOG_HEAP_INSERT
  kBatch = 2,              // The tuples of an XLOG_HEAP2_MULTI_INSERT, with more of its batch to come.
  kLastBatch = 3,          // XLH_INSERT_LAST_IN_MULTI
  kSpeculativeInsert = 4,  // XLH_INSERT_IS_SPECULATIVE
  kConfirm = 5,            // XLOG_HEAP_CONFIRM
  kUpdate = 6,             // With the old key, if the server logged one (XLH_UPDATE_CONTAINS_OLD_KEY).
  kUpdateOfWholeRow = 7,   // XLH_UPDATE_CONTAINS_OLD_TUPLE
  kDelete = 8,             // Likewise (XLH_DELETE_CONTAINS_OLD_KEY).
  kDeleteOfWholeRow = 9,   // XLH_DELETE_CONTAINS_OLD_TUPLE
  kTruncate = 10,          // `data` has the tables' OIDs (xl_heap_truncate.relids).
  kCatalogPut = 11,        // For these two `file` is the Catalog, and `data` a row as the dictionary keeps it.
                           // A put may have CatalogChange::replaced in `old_tuple`.
  kCatalogRemove = 12,
  kLargeObject = 13,  // `file` is a LargeObjectEvent, and `data` the row of its catalog.
  kOrigins = 14,      // `data` is what a replicat has noted: see origin.h.
  // For these two `old_tuple` is what join_old_tuples() made.
  kUpdateWithPage = 15,
  kDeleteWithPage = 16,
};

struct Entry {
  EntryKind kind = EntryKind::kInsert;
  FileId file{};
  Bytes data{};
  Bytes old_tuple{};

  std::size_t encoded_size() const { return 1 + sizeof file + string_size(data) + string_size(old_tuple); }
};

struct OldTuples {
  Bytes logged_key;  // Empty if the record has none.
  Bytes from_page;   // Empty if the page could not be had.
};

inline Bytes join_old_tuples(OldTuples tuples, ByteBuffer& buffer) {
  buffer.clear();
  buffer.put_string(tuples.logged_key);
  buffer.append(tuples.from_page);
  return buffer.view();
}

inline OldTuples split_old_tuples(Bytes joined) {
  ByteReader reader{joined};
  return {reader.read_string("an old key"), reader.rest()};
}

inline Entry row_entry(FileId file, const HeapEvent& event) {
  const Bytes data = event.block->data;
  switch (event.operation) {
    using enum EntryKind;
    case HeapOperation::kInsert: return {event.speculative ? kSpeculativeInsert : kInsert, file, data};
    case HeapOperation::kMultiInsert: return {event.ends_batch ? kLastBatch : kBatch, file, data};
    case HeapOperation::kUpdate: return {event.old_is_whole ? kUpdateOfWholeRow : kUpdate, file, data, event.old_tuple};
    case HeapOperation::kDelete: return {event.old_is_whole ? kDeleteOfWholeRow : kDelete, file, {}, event.old_tuple};
    default: return {kConfirm, file};
  }
}

// For an update or delete. Any file may turn out to be a TOAST table's, so the player tells a chunk from a row.
inline Entry row_entry_with_page(FileId file, const HeapEvent& event, Bytes from_page, ByteBuffer& buffer) {
  const bool updates = event.operation == HeapOperation::kUpdate;
  return {updates ? EntryKind::kUpdateWithPage : EntryKind::kDeleteWithPage, file,
          updates ? event.block->data : Bytes{}, join_old_tuples({event.old_tuple, from_page}, buffer)};
}

inline void store_entry(char* to, const Entry& entry) {
  store(to, static_cast<std::uint8_t>(entry.kind));
  store(to + 1, static_cast<std::uint64_t>(entry.file));
  store_string(store_string(to + 1 + sizeof entry.file, entry.data), entry.old_tuple);
}

[[gnu::always_inline]] inline Entry read_entry(ByteReader& reader) {
  Entry entry{.kind = EntryKind{reader.read<std::uint8_t>("an entry's kind")}};
  entry.file = FileId{reader.read<std::uint64_t>("an entry's file")};
  entry.data = reader.read_string("an entry's data");
  entry.old_tuple = reader.read_string("an entry's old tuple");
  return entry;
}

// `take` also gets the entry's offset in the queue. Throws Malformed.
template <typename Take>
void for_each_entry(FileSystem& files, const ChangeQueue& queue, Take take) {
  std::uint64_t offset = 0;
  HoldUp hold_up;
  queue.read(files, [&](Bytes entries) {
    if (offset > 0) {
      hold_up.say(HoldUp::Kind::kAtWork, "going through one large transaction, at " + std::to_string(offset / kMiB) +
                                             " of " + std::to_string(queue.size() / kMiB) + " MB");
    }
    const std::uint64_t end = offset + entries.size();
    for (ByteReader reader{entries}; !reader.done(); offset = end - reader.rest().size())
      take(read_entry(reader), offset);
  });
}

}  // namespace redogate::extract
