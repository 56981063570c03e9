// A table of a SQLite target: creating it, describing it, and running a row's statement on it.
#pragma once

#include <map>

#include "replicat/targets/interface/target.h"
#include "replicat/targets/sqlite/values.h"

namespace redogate::replicat::sqlite {

// All that the replicat says of a table that it creates.
struct Shape {
  struct Column {
    std::string name;
    std::string type;
  };

  std::vector<Column> columns;
  std::vector<std::string> key;
};

Shape::Column shape_of(const ColumnDefinition& column);
std::string column_declaration(const Shape::Column& column);
std::string create_statement(const std::string& table, const Shape& shape);

class Table final : public TargetTable {
 public:
  enum class Mode { kExisting, kCreateIfMissing, kTemporary };

  // SQLite has no schemas, so that of `mapped_name` is left out.
  Table(const Database& database, const TableDefinition& definition, const TableName& mapped_name, Mode mode);

  // A warning, if it has just been created and its source's earlier rows are in another table; else empty.
  const std::string& note_on_earlier_rows() const { return note_on_earlier_rows_; }

  std::int64_t apply(Action action, const Columns& columns, Row row);  // Returns the number of rows that it touched.
  bool apply(const Step& step);                                        // False if a row was not as expected.
  bool is_taken(Bytes image, Bytes except);
  std::optional<std::vector<int>> compare(Bytes locator, std::span<const Probe> probes);
  void add_difference(Bytes locator, std::uint16_t column, Value before, Value after);
  void truncate();
  Statement select(const Columns& columns, std::optional<Bytes> locator);  // With none, of all rows.

 private:
  struct Column {
    std::string quoted_name;
    Affinity affinity;
    bool is_row_id;  // SQLite would put a number of its own in place of NULL.
  };

  void check_claim(const TableName& mapped_name, bool exists);
  void create();
  void claim_name(const TableName& mapped_name);
  std::string own_statement() const;
  void describe_columns();
  bool has_unique_key() const;
  void refuse_several_matches(Bytes locator);
  std::int64_t apply_without(const Columns& unknown, Action action, const Columns& columns, Row row);
  void compare_computed(const Columns& columns, Bytes image);
  Statement& search_by(const Columns& columns);
  std::string match(const Columns& columns) const;
  std::string match() const { return match(locating_); }
  std::string sql_for(Action action, const Columns& columns, std::size_t rows, const std::string& row_by_id = "") const;
  Statement& statement_for(Action action, const Columns& columns, std::size_t rows);
  std::int64_t run(Statement& statement, Action action, const Columns& columns, std::span<const Row> rows);
  void bind(Statement& statement, const Columns& columns, Bytes image);

  const Database& database_;
  std::string quoted_name_;
  std::string note_on_earlier_rows_;
  std::vector<Column> columns_;  // One for each of the source's.
  Columns locating_;
  std::string row_id_;  // A name for the rowid that no column hides; empty if there is none.
  std::map<std::tuple<Action, Columns, std::size_t>, Statement, std::less<>> statements_;
  std::map<Columns, Statement> searches_;
  Columns compared_;
  Columns sought_;
  std::vector<Value> values_;
};

}  // namespace redogate::replicat::sqlite
