// What the replicat's guards ask of a database before a change that could do harm. It works on the target's own
// connection, within its transaction if one is open. All throw Refusal.
#pragma once

#include <functional>

#include "common/change/origin.h"
#include "replicat/targets/interface/refusal.h"
#include "replicat/targets/interface/sql_session.h"

namespace redogate::replicat {

class Inspector {
 public:
  // Their names in SQL. A replicat keeps its notes beside its checkpoint.
  struct OwnTables {
    std::string notes;
    std::string checkpoints;
    bool is_readable = true;
  };
  struct Server {
    std::uint64_t system_id = 0;  // 0 if the role may not know.
    std::string database;         // Empty if all of them are one site.
    Timestamp started{};
    bool can_be_captured = false;

    bool has(const std::string& other) const { return database.empty() || database == other; }
  };
  struct Relation {
    bool is_unlogged = false;
    bool is_readable = true;
    bool has_children = false;
    std::vector<TableName> above{};      // What it is a partition of or inherits from, nearest first.
    std::vector<TableName> same_rows{};  // The partitioned tables above it, and the partitions below.
    std::string definition{};            // Of a view that reads a table.
    bool is_writable = true;
  };

  virtual ~Inspector() = default;

  virtual Rows ask(const std::string& statement) = 0;
  virtual TableName normal(const TableName& name) const = 0;  // Equal for names of one table.
  virtual OwnTables own_tables() = 0;
  virtual std::vector<OwnTables> tables_of_others(const TableName& table) = 0;  // Whose role may write to that one.

  virtual std::optional<Server> server() = 0;  // Nothing if no extract can read such a target.
  virtual bool may_have_committed(const Origin& origin) = 0;

  virtual std::optional<Relation> relation(const TableName& name) = 0;
  virtual std::vector<std::string> bodies_of_functions(const TableName& /*name*/) { return {}; }
  // A trigger, policy or rule.
  virtual bool has_object(std::string_view type, const TableName& name, const TableName& table) = 0;
};

// A rule or an index of a table, as far as all kinds of server agree on it.
struct TablePart {
  enum class Kind : std::uint8_t { kUnique, kIndex, kForeignKey, kNotNull, kDefault, kCheckOrTrigger };

  Kind kind;
  std::vector<std::string> columns;
  std::string name{};
  std::string query_for_orphan{};  // Of a foreign key.
};

// What they ask about the rows of a target that keeps them.
class RowInspector : public Inspector {
 public:
  // Whether the table is partitioned, and has neither a partition nor a row within this bound.
  virtual bool has_gap_for(const TableName& table, const std::string& bound) = 0;
  virtual std::vector<TablePart> parts_of(const TableName& /*table*/) {
    return {};
  }  // Of a target of translated schemas.
  virtual bool is_empty(const TableName& table) = 0;
  // `value` is as a row image has it; nothing stands for NULL.
  virtual bool all_rows_have(const TableName& table, const ColumnDefinition& column,
                             const std::optional<std::string>& value) = 0;
  virtual bool holds_label(const TableName& type, const TableName& table, const std::string& column,
                           const std::string& label, bool is_nested) = 0;

  // These give images of the source's definition. A value that cannot be read back is not captured.
  virtual std::optional<std::string> read_row(TargetTable& table, Bytes locator, const Columns& columns) = 0;
  // Until `visit` is false, which may delete the row. It needs a transaction.
  virtual void scan(TargetTable& table, const Columns& columns, const std::function<bool(Bytes)>& visit) = 0;
};

}  // namespace redogate::replicat
