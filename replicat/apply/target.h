// All that apply needs of a database. A target turns rows into statements; what they mean is decided above it.
//
// An Error with Code::kConnectionLost, kTargetBusy or kDiskFull says to wait, and then open the target again.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "common/base/waiting.h"
#include "common/mapping/column_layout.h"
#include "common/params/settings.h"
#include "replicat/targets/ddl_outcome.h"

namespace redogate::replicat {

using Columns = std::vector<std::uint16_t>;  // Places in the source's row image, ascending.

// What the fast path may do with a table's changes without a different outcome from applying them one by one.
enum class ReorderPolicy : std::uint8_t {
  kFold,          // Skip a row's intermediate states.
  kReorder,       // Only reorder the changes of different rows: the target may refuse a value that the source took.
  kKeepOrder,     // Only batch them: rows compete for other unique values, or keys cannot be compared as bytes.
  kKeepAllOrder,  // Nothing, also with respect to other tables: a trigger fires.
};

// The columns of a unique index, whose values are equal only if their bytes are.
struct UniqueColumns {
  std::uint64_t id;  // Equal for the same columns of the target.
  Columns columns;   // In an order that depends on the target alone.
};

// One definition of a source table, bound to a table of the target.
struct TargetTable {
  virtual ~TargetTable() = default;

  const TableDefinition* source = nullptr;
  TableName name;
  std::uint64_t storage = 0;              // Equal for tables that may hold the same rows.
  Columns key;                            // Empty if the source has none: then every column locates a row.
  Columns written;                        // All but those that the target computes.
  Columns computed;                       // Of the rest, those that must come out as the source has them.
  std::string sql_name;                   // These three are for a Workbench. It stands for the table's own rows.
  std::vector<std::string> column_names;  // Quoted; one for each of the source's.
  bool prints_as_source = false;
  bool takes_tokens = false;
  std::vector<std::string> own_columns;  // Quoted: those that the source lacks, and that can be written.
  bool key_is_unique = false;
  bool key_may_repeat = false;       // On the source too, in different partitions. Several matches are then a Refusal.
  bool is_searched_by_scan = false;  // No index helps to find a row.
  ReorderPolicy reorder_policy = ReorderPolicy::kKeepOrder;
  std::vector<UniqueColumns> unique;   // The key's first.
  bool has_opaque_uniqueness = false;  // Rows compete for something that `unique` does not describe.
  std::vector<std::uint64_t> related;  // The storage of the tables that foreign keys link to it.
  std::vector<std::string> warnings;   // About how it differs from the source's table.

  virtual bool has_money_in(std::size_t /*column*/) const { return false; }
  virtual bool keeps_value_of(std::size_t /*column*/) const { return true; }  // So that it reads back as the source's.
};

enum class Action : std::uint8_t {
  kDelete,
  kExpectAbsent,  // What is left of an insert and the delete of the same row.
  kUpdate,
  kInsert,
};

struct Row {
  Bytes locator;  // The image that has the row's key as it is now.
  Bytes values;   // The image to write.
};

struct Step {
  Action action;
  TargetTable* table;
  Columns columns;  // To write.
  std::vector<Row> rows;
  bool one_by_one;  // Else no row is changed twice, and they may be one statement that takes them in order.
};

// The target would not take a row. Its transaction is then of no further use.
struct Refusal : std::runtime_error {
  static constexpr std::string_view kSeveralRows = "21000";
  static constexpr std::string_view kAlteredValue = "22000";

  Refusal(const std::string& message, bool is_duplicate, std::string_view state = "23000")
      : runtime_error{message}, duplicate{is_duplicate} {
    state.copy(state_.data(), state_.size());
  }
  std::string_view sqlstate() const { return {state_.data(), state_.size()}; }

  bool duplicate;

 private:
  std::array<char, 5> state_{};
};

// A DDL record, with the names that its objects have on the target.
struct MappedDdl {
  const Ddl& source;
  TableName table;
  TableName from;
  TableName to;
  std::string statement;  // In PostgreSQL's dialect.
  bool may_fail = false;  // Else a failure ends the transaction.
  TableName object{};
};

// Whose checkpoint row it is.
struct CheckpointKey {
  std::string group;
  std::string trail_id;
  TableName table;  // Where a PostgreSQL target keeps it.

  std::string scope() const { return group + ' ' + trail_id; }  // Of its notes, which go when it does.
};

// A value to compare with that of a column.
struct Probe {
  std::uint16_t column;
  Value value;
  bool asks_order;
};

class Inspector;
class Workbench;

// A target that keeps no rows takes each change as an event, in the source's order.
class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void name_source(const std::string& database) = 0;  // Before a table is bound.
  // Throws Refusal. A first copy's transaction has the xid 0.
  virtual void publish(TargetTable& table, const Change& change, const Transaction& transaction, TrailPosition position,
                       std::uint64_t number) = 0;
};

class StepTaker {
 public:
  virtual ~StepTaker() = default;

  // False if a row was refused, or was not as expected. The caller then rolls back.
  virtual bool apply_steps(std::span<const Step> steps) = 0;
  virtual void roll_back() = 0;
};

// Transactions that were committed before some that precede them: all beyond `after`, up to `last`.
struct AppliedAhead {
  Csn after;
  Csn last;
};

// A further connection, for one applier. Its transaction begins by itself, and touches the checkpoint only to commit.
class Channel : public StepTaker {
 public:
  // False if the target would not commit. The caller then rolls back.
  virtual bool commit(Csn from, const Transaction& last, Bytes origins) = 0;
  virtual bool commit_ahead(AppliedAhead range, Bytes origins) = 0;
  virtual bool holds_up_others() = 0;  // With a lock.
  virtual void close() = 0;
};

class Target : public StepTaker {
 public:
  virtual std::string description() const = 0;
  virtual Workbench& workbench() = 0;
  virtual Inspector& inspector() = 0;
  virtual EventSink* events() { return nullptr; }  // If it has that, nothing asks it for rows or steps.

  // While idle: a target that has crashed may have lost its last commits, and only a new connection shows that.
  virtual void check_connection() = 0;

  // The last transaction applied; nothing if there is no row. It waits for a commit that is under way.
  virtual std::optional<Csn> read_checkpoint() = 0;
  virtual void create_checkpoint() = 0;
  virtual void remove_checkpoint() = 0;

  // These four are for a target that takes several writers. The first makes any other replicat's next commit fail.
  virtual std::vector<AppliedAhead> take_over(Csn /*checkpoint*/) { return {}; }
  virtual void forget_applied_ahead() {}  // In a transaction.
  virtual bool takes_several_writers() const { return false; }
  virtual std::unique_ptr<Channel> open_channel(const Signal& /*stop*/) { return nullptr; }

  // Before any change has come. An empty table stands for any in the schema.
  enum class Presence { kMissing, kToBeCreated, kWithoutKey, kFit };
  virtual Presence look_for(const TableName& name) = 0;
  virtual bool has_table(const TableName& name) = 0;
  virtual bool is_partitioned(const TableName& name) = 0;
  virtual std::vector<std::uint32_t> partition_bounds(const TableName& name) = 0;  // As in a TableDefinition.
  virtual TargetShape shape_of(const TableName& name) = 0;
  virtual std::unique_ptr<TargetTable> bind(const TableDefinition& source, const TableName& name) = 0;

  // The transaction moves the checkpoint from `from` to `last`, and fails if another writer has moved it.
  virtual void begin(Csn from, const Transaction& last) = 0;
  virtual void note_origins(Bytes /*origins*/) {}  // They go into the target's log with the next commit.
  virtual void set_savepoint() = 0;                // In place of the one before.
  virtual void roll_back_to_savepoint() = 0;
  virtual void guard_change() = 0;  // So that the transaction can go on after a Refusal,
  virtual void undo_change() = 0;   // without what was done since.
  virtual void commit() = 0;        // It may be lost to a crash of the target, with its checkpoint,
  virtual void make_durable() = 0;  // until this has returned. A commit may throw Refusal.

  // These five throw Refusal. The first is false if an update or delete found no row.
  virtual bool apply_row(Action action, TargetTable& table, const Columns& columns, Row row) = 0;
  // Whether a row has the key in `image`, other than the one that has the key in `except`.
  virtual bool is_taken(TargetTable& table, Bytes image, Bytes except) = 0;
  // Locks the row. For each probe 0 if it is equal; else 1, or -1 if it is less. Nothing if there is no such row.
  virtual std::optional<std::vector<int>> compare(TargetTable& table, Bytes locator, std::span<const Probe> probes) = 0;
  virtual void add_difference(TargetTable& table, Bytes locator, std::uint16_t column, Value before, Value after) = 0;
  virtual void truncate(std::span<TargetTable* const> tables) = 0;

  // These throw Refusal too. No table may be bound during DDL, and a refused one leaves the transaction as it was.
  virtual DdlOutcome apply_ddl(const MappedDdl& ddl) = 0;
  // It goes back only if it restarts. False if it ought to be there and is not.
  virtual bool set_sequence(const SequenceValue& sequence, const TableName& name, const TableName& owner) = 0;
  virtual bool change_large_object(const LargeObjectChange& change) = 0;  // False if the target has no such things.
};

}  // namespace redogate::replicat
