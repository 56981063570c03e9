// What flows from the extract to the replicat. Nothing here knows which kind of log it came from.
#pragma once

#include <string>

#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/change/object_change.h"
#include "common/change/position.h"
#include "common/change/table_definition.h"

namespace redogate {

struct Transaction {
  Csn csn;
  std::uint64_t xid = 0;  // Of the top-level transaction, with its epoch, so it never wraps.
  Timestamp commit_time{};
  std::string tag{};           // Empty for ordinary work.
  Timestamp server_started{};  // Of the server that the extract read it from, if known.
  std::string origins{};       // Of a replicat's transaction, encoded: see origin.h.
  // Once the source has been upgraded, the trail keeps the first cluster's id, and goes on counting its timelines.
  std::uint64_t upgraded_system_id = 0;  // Of the cluster that it is now.
  std::uint32_t earlier_timelines = 0;   // Added to that cluster's own timeline in the CSN.
};

enum class Operation : std::uint8_t { kInsert = 1, kUpdate = 2, kDelete = 3, kTruncate = 4 };

constexpr std::string_view to_string(Operation operation) {
  switch (operation) {
    case Operation::kInsert: return "INSERT";
    case Operation::kUpdate: return "UPDATE";
    case Operation::kDelete: return "DELETE";
    case Operation::kTruncate: return "TRUNCATE";
  }
  return "?";
}

// A view: it borrows its table and its images (see row_image.h) from whoever produced it.
struct Change {
  Operation operation = Operation::kInsert;
  const TableDefinition* table = nullptr;
  Bytes old_image{};  // Of an update or delete, as far as table->old_row says; otherwise empty.
  Bytes new_image{};  // Of an insert or update.
  // Of a truncate: the next change is a truncate by the same statement. Foreign keys may need them done as one.
  bool statement_continues = false;
  // Of a partition's truncate: how many of its ancestors, from the nearest on, the statement empties as a whole.
  std::uint8_t ancestors_truncated = 0;
  // ALTER TABLE computed the table's rows anew: this truncate, and the inserts so marked, carry the result.
  bool reloads = false;
  Bytes tokens{};  // Pairs of strings: a name and its value, or an empty one and the name of a token with no value.
  // The log does not tell whether the row was in the subset of a WHERE or FILTER, so the target may lack it. Such a
  // delete then does nothing, and such an update inserts the row.
  bool may_be_absent = false;
  bool spares_children = false;          // Of a truncate: tables that inherit from this one keep their rows.
  ByteBuffer* huge_new_image = nullptr;  // If set, it holds new_image and nothing else, and the sink may take it away.
  static constexpr std::uint8_t kMostAncestors = 15;
};

// Takes committed transactions, whole and in commit order.
class ChangeSink {
 public:
  virtual ~ChangeSink() = default;
  virtual void begin(const Transaction& transaction) = 0;
  // `owner` holds change.table, for a sink that needs it after the call.
  virtual void append(const Change& change, const TablePointer& owner) = 0;
  virtual void append(const ObjectChange& change) = 0;
  virtual void commit() = 0;
};

}  // namespace redogate
