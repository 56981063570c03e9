#include "extract/sources/postgres_wal/undo/row_sql.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/change/change_text.h"
#include "common/change/value_text.h"
#include "common/postgres/tables.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kLongestValueInMessage = 60;

std::vector<Value> values_in(const TableDefinition& table, Bytes image) {
  std::vector<Value> values;
  split_image(image, table.columns.size(), values);
  return values;
}

std::string literal(const ColumnDefinition& column, Value value) {
  return value.present() ? enclose(value_text(column.type, value.bytes), '\'') : "NULL";
}

// Values that are equal but look different, as 1.0 and 1.00 do, count as different. Some types have no equality at all.
std::string comparison(const ColumnDefinition& column, Value value) {
  const std::string stored = "t." + enclose(column.name, '"');
  if (!value.present()) return fmt::format("pg_catalog.num_nulls({}) = 1", stored);
  const std::string text = literal(column, value);
  switch (column.type) {
    using enum ValueType;
    case kBool:
    case kBytea:
    case kInt2:
    case kInt4:
    case kInt8:
    case kDate:
    case kTime:
    case kTimestamp:
    case kTimestampTz:
    case kUuid: return fmt::format("{} = {}", stored, text);
    default: break;
  }
  // The CASE gives the literal the column's type, which a composite's = would not.
  const std::string typed =
      column.type == ValueType::kOutputText ? fmt::format("CASE WHEN false THEN {} ELSE {} END", stored, text) : text;
  const std::string by_index = column.key ? fmt::format("{} = {} AND ", stored, typed) : "";
  return fmt::format(R"({}pg_catalog.concat({}) = {} COLLATE "C"{})", by_index, stored, text,
                     text == "''" ? fmt::format(" AND {} IS NOT NULL", stored) : "");
}

std::string name_of_finder(const TableDefinition& table) { return fmt::format("pg_temp.undo_{}", table.source_id); }

// Of the table's own row if `row` is null.
std::string digest_of_row(const TableDefinition& table, const RowFinder& finder, const std::vector<Value>* row) {
  std::string text = "pg_catalog.hashtextextended(pg_catalog.array_to_string(ARRAY[''";
  for (std::size_t index = 0; index < table.columns.size(); ++index) {
    if (finder.unknown.contains(index)) continue;
    const ColumnDefinition& column = table.columns[index];
    text += row != nullptr ? ", " + ((*row)[index].present() ? literal(column, (*row)[index]) : "''")
                           : fmt::format(", pg_catalog.concat(t.{}) COLLATE \"C\"", enclose(column.name, '"'));
  }
  return text + "], '|') COLLATE \"C\", 0)";
}

// A value that the log lacks cannot be compared. The row must then be the very version that the change or this script
// has written. Of equal rows any one will do, and rows that differ in such a value make the subquery fail.
std::string row_condition(const TableDefinition& table, const std::vector<Value>& row, Xid writer,
                          const RowFinder* finder) {
  std::vector<std::string> terms;
  std::vector<std::string> unknown;
  if (finder != nullptr) {
    terms.push_back(fmt::format("t.ctid = ANY (ARRAY(SELECT f.place FROM {} f WHERE f.digest = {}))",
                                name_of_finder(table), digest_of_row(table, *finder, &row)));
  }
  for (std::size_t index = 0; index < row.size(); ++index) {
    if (row[index].known()) {
      terms.push_back(comparison(table.columns[index], row[index]));
    } else {
      unknown.push_back(fmt::format(R"(pg_catalog.concat(t.{}) COLLATE "C")", enclose(table.columns[index].name, '"')));
    }
  }
  if (!unknown.empty()) {
    terms.push_back(fmt::format("(t.xmin = '{}' OR t.xmin = pg_catalog.pg_current_xact_id()::pg_catalog.xid)",
                                static_cast<std::uint32_t>(writer)));
  }
  std::string match = terms.empty() ? "true" : join(terms, " AND ");
  if (table.has_key()) return match;
  const std::string rows = fmt::format("FROM ONLY {} t WHERE {}", postgres::quoted_name(table.name), match);
  if (unknown.empty()) return fmt::format("t.ctid = (SELECT t.ctid {} LIMIT 1)", rows);
  return fmt::format("t.ctid = (SELECT pg_catalog.min(t.ctid) {} GROUP BY {})", rows, join(unknown, ", "));
}

// Of a statement that writes a row, which a later one may have to find.
std::string ended(const std::string& statement, const TableDefinition& table, const RowFinder* finder) {
  if (finder == nullptr) return statement + ";\n";
  return fmt::format("WITH written AS ({} RETURNING t.ctid, {}) INSERT INTO {} TABLE written;\n", statement,
                     digest_of_row(table, *finder, nullptr), name_of_finder(table));
}

std::string failure_unless_found(const TableDefinition& table, const std::vector<Value>& row, std::uint64_t xid) {
  std::vector<std::uint16_t> shown;
  for (std::size_t index = 0; index < row.size(); ++index) {
    if (table.columns[index].key || !table.has_key()) shown.push_back(static_cast<std::uint16_t>(index));
  }
  const std::string message =
      fmt::format("the row ({}) of {} has changed again since transaction {}",
                  describe_values(table, shown, row, kLongestValueInMessage), to_string(table.name), xid);
  return fmt::format("  IF NOT FOUND THEN RAISE USING MESSAGE = {}; END IF;\n", enclose(printable(message), '\''));
}

std::string insert_statement(const TableDefinition& table, const std::vector<Value>& row) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (std::size_t index = 0; index < row.size(); ++index) {
    if (table.columns[index].generated) continue;
    names.push_back(enclose(table.columns[index].name, '"'));
    values.push_back(literal(table.columns[index], row[index]));
  }
  const std::string name = postgres::quoted_name(table.name);
  if (names.empty()) return fmt::format("INSERT INTO {} AS t DEFAULT VALUES", name);
  return fmt::format("INSERT INTO {} AS t ({}) OVERRIDING SYSTEM VALUE VALUES ({})", name, join(names, ", "),
                     join(values, ", "));
}

}  // namespace

std::optional<std::string> column_lacking_for_undo(const Change& change) {
  const TableDefinition& table = *change.table;
  const std::vector<Value> before = values_in(table, change.old_image);
  const std::vector<Value> after = values_in(table, change.new_image);
  for (std::size_t index = 0; index < before.size(); ++index) {
    const bool is_whole = (change.operation == Operation::kInsert || before[index].known()) &&
                          (change.operation == Operation::kDelete || after[index].known());
    const bool is_unchanged = change.operation == Operation::kUpdate && after[index].state == ValueState::kUnchanged;
    if (!is_whole && (!is_unchanged || table.columns[index].key)) return table.columns[index].name;
  }
  return std::nullopt;
}

std::string RowFinder::creation(const TableDefinition& table) const {
  return fmt::format(
      "CREATE TEMPORARY TABLE {0} (place, digest) ON COMMIT DROP AS SELECT t.ctid, {1} FROM ONLY {2} t;\n"
      "CREATE INDEX ON {0} (digest);\n",
      name_of_finder(table), digest_of_row(table, *this, nullptr), postgres::quoted_name(table.name));
}

std::string undoing_statement(const Change& change, std::uint64_t xid, Xid writer, const RowFinder* finder) {
  const TableDefinition& table = *change.table;
  const std::vector<Value> before = values_in(table, change.old_image);
  if (change.operation == Operation::kDelete) return ended(insert_statement(table, before), table, finder);
  const std::vector<Value> after = values_in(table, change.new_image);
  const std::string name = postgres::quoted_name(table.name);
  const std::string condition = row_condition(table, after, writer, finder);
  const std::string check = failure_unless_found(table, after, xid);
  if (change.operation == Operation::kInsert)
    return fmt::format("DELETE FROM ONLY {} t WHERE {};\n{}", name, condition, check);

  std::vector<std::string> assignments;
  std::string idle;
  for (std::size_t index = 0; index < after.size(); ++index) {
    const ColumnDefinition& column = table.columns[index];
    if (column.generated) continue;
    if (!after[index].known()) idle = fmt::format("{0} = t.{0}", enclose(column.name, '"'));
    if (after[index].known() && after[index] != before[index])
      assignments.push_back(fmt::format("{} = {}", enclose(column.name, '"'), literal(column, before[index])));
  }
  // An update that changed nothing has still made a new version of the row, which an earlier change would not know.
  if (assignments.empty() && !idle.empty()) assignments.push_back(idle);
  if (assignments.empty()) return "";
  return ended(fmt::format("UPDATE ONLY {} t SET {} WHERE {}", name, join(assignments, ", "), condition), table,
               finder) +
         check;
}

}  // namespace redogate::extract
