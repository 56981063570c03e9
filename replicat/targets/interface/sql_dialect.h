// How one server spells what loads, comparisons and LIST OBJECTS need. The statements outside `targets` use only what
// all servers share: names in double quotes, constants in single quotes, savepoints and LIMIT.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/text.h"
#include "common/change/table_definition.h"

namespace redogate::replicat {

inline std::string literal(std::string_view text) { return enclose(text, '\''); }

// Something that Redogate has made in a target for its own work.
struct OwnObject {
  std::string kind;  // As SQL calls it, in lower case.
  std::string name;
  std::string purpose;
  std::string group{};    // Empty for what replicats share.
  std::string removal{};  // The statement.
};

struct CheckpointTables {
  TableName checkpoints;
  TableName notes;
  std::optional<TableName> applied_ahead{};  // If the target takes parallel writers.
  std::optional<TableName> claims{};         // If it has no schemas: which source table has which name.
};

class SqlDialect {
 public:
  virtual ~SqlDialect() = default;

  virtual TableName own_name(std::string_view name) const = 0;  // Of one of Redogate's tables.
  virtual TableName full_name(TableName name) const = 0;        // With the default schema, or with none if it has none.
  virtual std::string quoted(const TableName& name) const = 0;
  virtual CheckpointTables checkpoint_tables() const = 0;

  virtual std::string begin_durably() const = 0;  // Begins a transaction that writes, and whose commit is synced.
  // Settings for statements over whole tables, for the rest of the session; and after filling a temporary table, the
  // statement that tells the planner. Either may be empty.
  virtual std::string bulk_settings() const = 0;
  virtual std::string analysis_of(const std::string& table) const = 0;

  // Begins a transaction that must not hold up apply, and so soon gives up on a lock.
  virtual std::string begin_briefly() const = 0;
  // Expressions, by the target's clock: the time that long ago, and the seconds since a time.
  virtual std::string time_type() const { return "timestamptz"; }
  virtual std::string time_ago(double seconds) const = 0;
  virtual std::string seconds_since(const std::string& time) const = 0;

  // An expression that gives these columns as one text, equal only for equal rows; and the way back, for a message.
  virtual std::string row_text(const std::vector<std::string>& columns) const = 0;
  virtual std::string key_text(const std::vector<std::string>& columns) const { return row_text(columns); }
  virtual std::vector<std::string> values_in_row_text(std::string_view text) const = 0;
  // A condition that two keys are equal, whatever their types.
  virtual std::string same_key(const std::vector<std::string>& one, const std::vector<std::string>& other) const = 0;
  // INSERT INTO, up to its SELECT, such that it also writes identity columns. `table` is a TargetTable's sql_name.
  virtual std::string insert_into(const std::string& table, const std::vector<std::string>& columns) const = 0;

  struct Aliased {
    std::string name;
    std::string alias;
  };
  // UPDATE, up to its WHERE, that gives these columns the values of the other table.
  virtual std::string update_from(const Aliased& table, const std::vector<std::string>& columns,
                                  const Aliased& other) const;
};

// For a dialect's row text: splits at the commas that are not within `quote`. What is empty becomes NULL.
std::vector<std::string> split_row_text(std::string_view text, char quote);

}  // namespace redogate::replicat
