#include "replicat/targets/mysql/dialect.h"

#include <fmt/core.h>

#include "common/mysql/writer_mark.h"
#include "replicat/targets/mysql/client.h"

namespace redogate::replicat::mysql {
namespace {

class MysqlDialect final : public SqlDialect {
 public:
  MysqlDialect(std::string database, CheckpointTables tables)
      : database_{std::move(database)}, tables_{std::move(tables)} {}

  TableName own_name(std::string_view name) const override {
    return {tables_.notes.schema, fmt::format("{}{}", kOwnPrefix, name)};
  }
  TableName full_name(TableName name) const override {
    return {name.schema.empty() ? database_ : name.schema, name.table};
  }
  std::string quoted(const TableName& name) const override { return sql_name(name); }
  CheckpointTables checkpoint_tables() const override { return tables_; }

  std::string begin_durably() const override { return "BEGIN"; }
  std::string begin_briefly() const override { return "BEGIN"; }
  std::string bulk_settings() const override { return ""; }
  std::string analysis_of(const std::string& /*table*/) const override { return ""; }

  std::string time_type() const override { return "datetime(6)"; }
  std::string time_ago(double seconds) const override {
    return fmt::format("now(6) - INTERVAL {:.0f} MICROSECOND", seconds * 1e6);
  }
  std::string seconds_since(const std::string& time) const override {
    return fmt::format("timestampdiff(MICROSECOND, {}, utc_timestamp(6)) / 1e6", time);
  }

  std::string row_text(const std::vector<std::string>& columns) const override {
    Names parts{"''"};
    for (const std::string& column : columns)
      parts.push_back(fmt::format("{}coalesce(CAST({} AS BINARY), '')", parts.size() > 1 ? "',', " : "", column));
    return fmt::format("CAST(concat({}) AS BINARY)", join(parts, ", "));
  }
  // The server would compare each of two lists of longer texts with each.
  std::string key_text(const std::vector<std::string>& columns) const override {
    return fmt::format("left(if(length({0}) > 400, concat(left({0}, 300), sha2({0}, 256)), {0}), 400)",
                       row_text(columns));
  }
  std::vector<std::string> values_in_row_text(std::string_view text) const override {
    return split_row_text(text, '\'');
  }

  // The first half can use the key's index.
  std::string same_key(const std::vector<std::string>& one, const std::vector<std::string>& other) const override {
    Names terms;
    for (std::size_t index = 0; index < one.size(); ++index) terms.push_back(one[index] + " <=> " + other.at(index));
    return fmt::format("{} AND {} = {}", join(terms, " AND "), row_text(one), row_text(other));
  }

  std::string insert_into(const std::string& table, const std::vector<std::string>& columns) const override {
    return fmt::format("INSERT INTO {} ({})", table, join(columns, ", "));
  }

  std::string update_from(const Aliased& table, const std::vector<std::string>& columns,
                          const Aliased& other) const override {
    Names assignments;
    for (const std::string& column : columns)
      assignments.push_back(fmt::format("{0}.{2} = {1}.{2}", table.alias, other.alias, column));
    return fmt::format("UPDATE {} AS {}, {} AS {} SET {}", table.name, table.alias, other.name, other.alias,
                       join(assignments, ", "));
  }

 private:
  std::string database_;
  CheckpointTables tables_;
};

}  // namespace

std::unique_ptr<SqlDialect> make_dialect(std::string database, CheckpointTables tables) {
  return std::make_unique<MysqlDialect>(std::move(database), std::move(tables));
}

}  // namespace redogate::replicat::mysql
