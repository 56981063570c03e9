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
  if (!value.present()) return fmt::format("pg_catalog.num_nulls({}) = {}", stored, value.known() ? 1 : 0);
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
  const std::string by_index = column.key ? fmt::format("{} = {} AND ", stored, text) : "";
  return fmt::format(R"({}pg_catalog.concat({}) = {} COLLATE "C"{})", by_index, stored, text,
                     text == "''" ? fmt::format(" AND {} IS NOT NULL", stored) : "");
}

// Of equal rows any one will do. Rows that differ in a value which the log lacks make the subquery fail.
std::string row_condition(const TableDefinition& table, const std::vector<Value>& row, std::string_view place) {
  std::vector<std::string> terms;
  std::vector<std::string> unknown;
  for (std::size_t index = 0; index < row.size(); ++index) {
    terms.push_back(comparison(table.columns[index], row[index]));
    if (!row[index].known())
      unknown.push_back(fmt::format(R"(pg_catalog.concat(t.{}) COLLATE "C")", enclose(table.columns[index].name, '"')));
  }
  std::string match = terms.empty() ? "true" : join(terms, " AND ");
  if (table.has_key()) return match;
  const std::string rows = "ONLY " + postgres::quoted_name(table.name);
  if (!unknown.empty()) {
    return fmt::format("t.ctid = (SELECT pg_catalog.min(t.ctid) FROM {} t WHERE {} GROUP BY {})", rows, match,
                       join(unknown, ", "));
  }
  const std::string searched =
      place.empty()
          ? rows
          : fmt::format("(SELECT ctid, * FROM {0} WHERE ctid = '{1}' UNION ALL SELECT ctid, * FROM {0})", rows, place);
  return fmt::format("t.ctid = (SELECT t.ctid FROM {} t WHERE {} LIMIT 1)", searched, match);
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
  if (names.empty()) return fmt::format("INSERT INTO {} DEFAULT VALUES;\n", name);
  return fmt::format("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE VALUES ({});\n", name, join(names, ", "),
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

std::string undoing_statement(const Change& change, std::uint64_t xid, std::string_view place) {
  const TableDefinition& table = *change.table;
  const std::vector<Value> before = values_in(table, change.old_image);
  if (change.operation == Operation::kDelete) return insert_statement(table, before);
  const std::vector<Value> after = values_in(table, change.new_image);
  const std::string name = postgres::quoted_name(table.name);
  std::string head = "DELETE FROM ONLY " + name + " t";
  if (change.operation == Operation::kUpdate) {
    std::vector<std::string> assignments;
    for (std::size_t index = 0; index < after.size(); ++index) {
      const ColumnDefinition& column = table.columns[index];
      if (after[index].known() && after[index] != before[index] && !column.generated)
        assignments.push_back(fmt::format("{} = {}", enclose(column.name, '"'), literal(column, before[index])));
    }
    if (assignments.empty()) return "";
    head = fmt::format("UPDATE ONLY {} t SET {}", name, join(assignments, ", "));
  }
  return fmt::format("{} WHERE {};\n{}", head, row_condition(table, after, place),
                     failure_unless_found(table, after, xid));
}

}  // namespace redogate::extract
