#include "replicat/targets/postgres/row_probes.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "replicat/targets/postgres/parameters.h"
#include "replicat/targets/postgres/written_rows.h"

namespace redogate::replicat {
namespace {

class Bound {
 public:
  explicit Bound(const PostgresTable& table) : table_{table} {}

  std::string value(std::size_t column, Value given) {
    if (given.present()) make_sent_text(table_, column, given.bytes, texts_.emplace_back());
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
    for (const std::string& sql : table_.before_rows) connection.execute(sql);
    postgres::Result result = connection.query(statement, texts_, format);
    for (const std::string& sql : table_.after_rows) connection.execute(sql);
    return result;
  }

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
  Bound bound{table};
  bound.test(column, before);
  bound.test(column, after);
  const std::string added = bound.value(column, after);
  const std::string taken = bound.value(column, before);
  const std::string statement =
      fmt::format("UPDATE {0} t SET {1} = coalesce({1}, 0) + (coalesce({2}, 0) - coalesce({3}, 0)) WHERE {4}",
                  table.sql_name, table.columns[column].quoted_name, added, taken, bound.key_condition(locator));
  return bound.run(connection, table.defers_keys ? statement + " RETURNING " + WrittenRows::kReturned : statement);
}

postgres::Result select_by_key(postgres::Connection& connection, const PostgresTable& table, Bytes locator,
                               const std::string& list) {
  Bound bound{table};
  const std::string statement =
      fmt::format("SELECT {} FROM {} WHERE {}", list, table.sql_name, bound.key_condition(locator));
  return bound.run(connection, statement, postgres::ResultFormat::kBinary);
}

}  // namespace redogate::replicat
