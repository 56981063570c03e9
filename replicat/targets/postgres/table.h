// A table of a PostgreSQL target, as its catalogs describe it.
#pragma once

#include "common/params/settings.h"
#include "common/postgres/connection.h"
#include "replicat/targets/interface/target.h"
#include "replicat/targets/postgres/binary_form.h"
#include "replicat/targets/postgres/table_access.h"
#include "replicat/targets/postgres/value_fit.h"

namespace redogate::replicat {

struct PostgresColumn {
  std::string quoted_name;
  std::string type;         // Under any domains and without a modifier, so that a cast to it never cuts a value short.
  std::string stored_type;  // As declared.
  bool takes_wire_form = false;  // Else its values go as text.
  bool built_in = false;
  bool equal_only_if_identical = false;
  bool always_identity = false;  // No UPDATE may set it.
  bool generated = false;
  std::string equals{};  // The operators of its type's own index, with their schema.
  std::string greater{};
  ValueFit fit{};
  bool has_sources_type = false;    // And its values, with no collation that takes different ones for equal.
  bool tells_values_apart = false;  // Exactly where the source's bytes differ, a number's scale aside.
  std::string collation{};          // As a clause, if it is not its type's.
  std::string unchecked_type{};     // As declared, but under any domains, whose checks an old value may break.
  BinaryForm binary_form{};         // For COPY, if it does not take the wire form.

  bool is_array() const { return type.ends_with("[]"); }
};

// A statement, and where its parameters come from: first these columns of the locator, then these of the values.
struct PostgresStatement {
  std::string sql;
  Columns from_locator;
  Columns from_values;
  TableAccess::Use use = TableAccess::Use::kRead;
  Bracket around{};
};

enum class StatementKind : std::uint8_t {
  kInsert,
  kInsertSet,
  kCopy,
  kUpdate,
  kUpdateSet,
  kMove,  // An update by delete and insert, for a new value of an identity column.
  kDelete,
  kDeleteSet,
  kUpdateRange,  // These two are for a set whose keys are ascending integers that lie close together.
  kDeleteRange,
  kIsTaken,
  kTestSet,  // Gives those of some rows that would break a check.
};

struct PostgresTable final : TargetTable {
  std::uint64_t id = 0;  // Of this binding.
  std::uint32_t oid = 0;
  std::string quoted_name;
  bool partitioned = false;
  std::vector<PostgresColumn> columns;   // One for each of the source's.
  std::uint16_t leading_key_column = 0;  // In the unique index.
  Columns indexed;                       // Those by which some index finds a row.
  std::vector<std::string> checks;       // Conditions on the columns that are `tested`, by their bare names.
  std::string type_signature;
  bool tests_values = false;  // The fit of some column does.
  bool defers_keys = false;   // Its rows must go to WrittenRows.
  Bracket around_rows;        // For the statements that have its values.
  TableAccess access;

  bool can_update(std::size_t column) const override { return !columns[column].always_identity; }
  bool has_money_in(std::size_t column) const override {
    return columns[column].type.starts_with("money") || !columns[column].built_in;
  }
  bool keeps_value_of(std::size_t column) const override;
};

std::unique_ptr<PostgresTable> describe_table(postgres::Connection& connection, const TableDefinition& source,
                                              const TableName& name, const TargetOptions& options,
                                              const TableName& notes);
Presence look_for_table(postgres::Connection& connection, const TableName& name);

std::string describe_column(const PostgresTable& table, std::size_t column);  // For a message.
std::string declared_type(const ColumnDefinition& column);  // As SQL, if the type's schema is in the search path.
TargetShape ask_shape(postgres::Connection& connection, const TableName& name);
std::vector<std::uint32_t> ask_partition_bounds(postgres::Connection& connection, const TableName& name);

// Throws the Error that has the table bound anew, if a column's type or a deferrable key is not as it was.
void check_is_unaltered(postgres::Connection& connection, const PostgresTable& table);
// The same for a pipeline: it takes the table's OID and signature, and gives a row if they still match.
const std::string& unaltered_query();

}  // namespace redogate::replicat
