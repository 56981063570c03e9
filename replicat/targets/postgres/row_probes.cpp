#include "replicat/targets/postgres/row_probes.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/change/value_text.h"

namespace redogate::replicat {
namespace {

class Bound {
 public:
  explicit Bound(const PostgresTable& table) : table_{table} {}

  std::string value(std::size_t column, Value given) {
    if (given.present()) texts_.push_back(value_text(table_.source->columns[column].type, given.bytes));
    return fmt::format("{}::{}", given.present() ? fmt::format("${}", texts_.size()) : "NULL",
                       table_.columns[column].type);
  }
  std::string stored(std::size_t column) const {
    const PostgresColumn& own = table_.columns[column];
    return own.built_in ? own.quoted_name : own.quoted_name + "::" + own.type;
  }
  std::string key_condition(Bytes locator) {
    std::vector<Value> values;
    split_image(locator, table_.columns.size(), values);
    std::vector<std::string> terms;
    for (const std::size_t column : table_.key) terms.push_back(stored(column) + " = " + value(column, values[column]));
    return join(terms, " AND ");
  }
  const std::vector<std::string>& texts() const { return texts_; }

 private:
  const PostgresTable& table_;
  std::vector<std::string> texts_;
};

}  // namespace

// NULL is below every value. Equality goes by the text, since some types have no operator for it.
std::optional<std::vector<int>> compare_row(postgres::Connection& connection, const PostgresTable& table, Bytes locator,
                                            std::span<const Probe> probes) {
  Bound bound{table};
  std::vector<std::string> answers;
  for (const Probe& probe : probes) {
    const std::string given = bound.value(probe.column, probe.value);
    answers.push_back(
        probe.asks_order
            ? fmt::format(
                  "CASE WHEN {0} IS NOT DISTINCT FROM {1} THEN 0 WHEN {0} > {1} OR {1} IS NULL THEN 1 ELSE -1 END",
                  given, bound.stored(probe.column))
            : fmt::format(R"((pg_catalog.format('%L', {}::{}) <> pg_catalog.format('%L', {}) COLLATE "C")::int)", given,
                          table.columns[probe.column].stored_type, table.columns[probe.column].quoted_name));
  }
  const std::string statement = fmt::format("SELECT {} FROM {} WHERE {} FOR UPDATE", join(answers, ", "),
                                            table.sql_name, bound.key_condition(locator));
  const postgres::Result found = connection.query(statement, bound.texts());
  if (found.rows() == 0) return std::nullopt;
  std::vector<int> orders;
  orders.reserve(probes.size());
  for (int column = 0; column < found.columns(); ++column) orders.push_back(static_cast<int>(found.integer(0, column)));
  return orders;
}

void add_to_column(postgres::Connection& connection, const PostgresTable& table, Bytes locator, std::uint16_t column,
                   Value before, Value after) {
  Bound bound{table};
  const std::string added = bound.value(column, after);
  const std::string taken = bound.value(column, before);
  const std::string statement =
      fmt::format("UPDATE {0} SET {1} = coalesce({1}, 0) + (coalesce({2}, 0) - coalesce({3}, 0)) WHERE {4}",
                  table.sql_name, table.columns[column].quoted_name, added, taken, bound.key_condition(locator));
  connection.query(statement, bound.texts());
}

postgres::Result select_by_key(postgres::Connection& connection, const PostgresTable& table, Bytes locator,
                               const std::string& list) {
  Bound bound{table};
  const std::string statement =
      fmt::format("SELECT {} FROM {} WHERE {}", list, table.sql_name, bound.key_condition(locator));
  return connection.query(statement, bound.texts(), postgres::ResultFormat::kBinary);
}

}  // namespace redogate::replicat
