#include "replicat/targets/postgres/row_probes.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "replicat/targets/postgres/parameters.h"
#include "replicat/targets/postgres/statements.h"
#include "replicat/targets/postgres/written_rows.h"

namespace redogate::replicat {
namespace {

class Bound {
 public:
  explicit Bound(const PostgresTable& table, TableAccess::Use use = TableAccess::Use::kRead)
      : table_{table}, use_{use} {}

  std::string value(std::size_t column, Value given) {
    if (given.present()) make_sent_text(table_, column, given.bytes, texts_.emplace_back());
    return fmt::format("{}::{}", given.present() ? table_.access.parameter(use_, texts_.size()) : "NULL",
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
    for (const std::size_t column : table_.key) {
      test(column, values[column]);
      terms.push_back(
          fmt::format("{} {} {}", stored(column), table_.columns[column].equals, value(column, values[column])));
    }
    return join(terms, " AND ");
  }
  void test(std::size_t column, Value given) const {
    std::string scratch;
    test_value(table_, column, given, scratch);
  }

  postgres::Result run(postgres::Connection& connection, const std::string& statement,
                       postgres::ResultFormat format = postgres::ResultFormat::kText) const {
    table_.around_rows.open(connection);
    postgres::Result result = table_.access.query(connection, use_, statement, texts_, format);
    table_.around_rows.close(connection);
    return result;
  }

  postgres::Result update(postgres::Connection& connection, std::string statement) const {
    if (table_.defers_keys) statement += fmt::format(" RETURNING {}", WrittenRows::kReturned);
    if (!table_.access.is_gated(use_)) return run(connection, statement);
    std::vector<std::string> arguments(texts_.size());
    for (std::size_t index = 0; index < arguments.size(); ++index)
      arguments[index] = fmt::format("${}::text", index + 1);
    table_.access.prepare(connection, use_);
    Bracket around = table_.access.bracket(use_);
    around.enclose_in(table_.around_rows);
    around.open(connection);
    postgres::Result result = connection.query(through_gate(table_, statement, arguments, true), texts_);
    around.close(connection);
    return result;
  }

 private:
  const PostgresTable& table_;
  TableAccess::Use use_;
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
            ? fmt::format("CASE WHEN {0} {2} {1} OR pg_catalog.num_nulls({0}, {1}) = 2 THEN 0 "
                          "WHEN {0} {3} {1} OR {1} IS NULL THEN 1 ELSE -1 END",
                          given, bound.stored(probe.column), table.columns[probe.column].equals,
                          table.columns[probe.column].greater)
            : fmt::format(R"((pg_catalog.format('%L', {}::{}) <> pg_catalog.format('%L', {}) COLLATE "C")::int)", given,
                          table.columns[probe.column].stored_type, table.columns[probe.column].quoted_name));
  }
  const std::string statement = fmt::format("SELECT {} FROM {} WHERE {} FOR UPDATE", join(answers, ", "),
                                            table.sql_name, bound.key_condition(locator));
  const postgres::Result found = bound.run(connection, statement);
  if (found.rows() == 0) return std::nullopt;
  std::vector<int> orders;
  orders.reserve(probes.size());
  for (int column = 0; column < found.columns(); ++column) orders.push_back(static_cast<int>(found.integer(0, column)));
  return orders;
}

postgres::Result add_to_column(postgres::Connection& connection, const PostgresTable& table, Bytes locator,
                               std::uint16_t column, Value before, Value after) {
  Bound bound{table, TableAccess::Use::kWrite};
  bound.test(column, before);
  bound.test(column, after);
  const std::string added = bound.value(column, after);
  const std::string taken = bound.value(column, before);
  const std::string statement =
      fmt::format("UPDATE {0} t SET {1} = coalesce({1}, 0) + (coalesce({2}, 0) - coalesce({3}, 0)) WHERE {4}",
                  table.sql_name, table.columns[column].quoted_name, added, taken, bound.key_condition(locator));
  return bound.update(connection, statement);
}

postgres::Result select_by_key(postgres::Connection& connection, const PostgresTable& table, Bytes locator,
                               const std::string& list) {
  Bound bound{table};
  const std::string statement =
      fmt::format("SELECT {} FROM {} WHERE {}", list, table.sql_name, bound.key_condition(locator));
  return bound.run(connection, statement, postgres::ResultFormat::kBinary);
}

}  // namespace redogate::replicat
