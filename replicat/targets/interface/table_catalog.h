// The tables, or topics, that a target's changes go to.
#pragma once

#include <memory>
#include <vector>

#include <optional>
#include <set>
#include "common/mapping/column_layout.h"

namespace redogate::replicat {

using Columns = std::vector<std::uint16_t>;  // Places in the source's row image, ascending.

// What the fast path may do with a table's changes without a different outcome from applying them one by one.
enum class ReorderPolicy : std::uint8_t {
  kFold,          // Skip a row's intermediate states.
  kReorder,       // Only reorder the changes of different rows: only writing a state shows whether the target takes it.
  kKeepOrder,     // Only batch them: rows compete for other unique values, or keys cannot be compared as bytes.
  kKeepAllOrder,  // Nothing, also with respect to other tables: a trigger fires.
};

// The columns of a unique index. Rows compete if they have the same bytes there, apart from a number's scale.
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
  std::uint64_t partition = 0;            // Of a partition that has none below it. It shares no rows with another such.
  Columns key;                            // Empty if the source has none: then every column locates a row.
  Columns written;                        // All but those that the target computes.
  Columns computed;                       // Of the rest, those that must come out as the source has them.
  std::string sql_name;                   // For a SqlSession: selects the table's own rows, and no child's.
  std::vector<std::string> column_names;  // Quoted; one for each of the source's.
  bool prints_as_source = false;
  bool takes_tokens = false;
  std::vector<std::string> own_columns;  // Quoted: those that the source lacks, and that can be written.
  bool key_is_unique = false;
  bool key_may_repeat = false;       // Several matches are then a Refusal.
  bool is_searched_by_scan = false;  // No index helps to find a row.
  bool is_plain_heap = false;        // It has no key, and its rows compete for no unique value.
  ReorderPolicy reorder_policy = ReorderPolicy::kKeepOrder;
  Columns tested;  // Where the target may refuse a value. Action::kExpectValid has it test a state that is skipped.
  Columns in_other_unique;             // What the unique indexes read that the source has too, besides the key's.
  bool may_refuse_inserts = false;     // For a cause that such a test would not show.
  std::vector<UniqueColumns> unique;   // The key's first.
  bool has_opaque_uniqueness = false;  // Rows compete for something that `unique` does not describe.
  std::vector<std::uint64_t> related;  // The storage of the tables that foreign keys link to it.
  std::vector<std::string> warnings;   // About how it differs from the source's table.

  virtual bool can_update(std::size_t /*column*/) const { return true; }  // Else it takes a delete and an insert.
  // For a SqlDialect's row text: an expression that tells all values of the column apart. `alias` is empty, or "t.".
  virtual std::string exact_text(const std::string& alias, const std::string& quoted_column) const {
    return alias + quoted_column;
  }
  virtual bool has_money_in(std::size_t /*column*/) const { return false; }
  virtual bool keeps_value_of(std::size_t /*column*/) const { return true; }  // So that it reads back as the source's.
};

enum class Presence { kMissing, kToBeCreated, kWithoutKey, kFit };

class TableCatalog {
 public:
  virtual ~TableCatalog() = default;

  virtual Presence look_for(const TableName& name) = 0;  // An empty table name stands for any in the schema.
  virtual bool has_table(const TableName& name) = 0;
  virtual TargetShape shape_of(const TableName& name) = 0;  // Empty if there is no such table.
  virtual bool is_partitioned(const TableName& /*name*/) { return false; }
  virtual std::vector<std::uint32_t> partition_bounds(const TableName& /*name*/) {
    return {};
  }  // As in a TableDefinition.

  // It creates no table: it throws if that is missing or unfit. The source's definition must outlive the result.
  virtual std::unique_ptr<TargetTable> bind(const TableDefinition& source, const TableName& name) = 0;
  // The tables whose bindings DDL on this object can put out of date; nothing if it may be any. A name with no schema
  // is in lower case, and stands for that name in every schema and case.
  virtual std::optional<std::set<TableName>> tables_reached_by(std::string_view object_type, const TableName& name) = 0;
};

// The capability of a target that creates each table when its first row comes, with no DDL from the source.
class TableMaker {
 public:
  virtual ~TableMaker() = default;

  virtual void create_if_missing(const TableDefinition& source, const TableName& name) = 0;
};

}  // namespace redogate::replicat
