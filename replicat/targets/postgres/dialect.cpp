#include "replicat/targets/postgres/dialect.h"

#include <fmt/core.h>

#include "replicat/targets/postgres/own_tables.h"

namespace redogate::replicat {
namespace {

class PostgresDialect final : public SqlDialect {
 public:
  explicit PostgresDialect(TableName checkpoints) : checkpoints_{std::move(checkpoints)} {}

  TableName own_name(std::string_view name) const override { return {"redogate", std::string{name}}; }
  TableName full_name(TableName name) const override {
    if (name.schema.empty()) name.schema = "public";
    return name;
  }
  std::string quoted(const TableName& name) const override {
    return enclose(name.schema, '"') + '.' + enclose(name.table, '"');
  }
  CheckpointTables checkpoint_tables() const override {
    return {
        .checkpoints = checkpoints_, .notes = notes_table(checkpoints_), .applied_ahead = ranges_table(checkpoints_)};
  }

  std::string begin_durably() const override { return "BEGIN; SET LOCAL synchronous_commit = local"; }
  // The session's own settings are for finding single rows.
  std::string bulk_settings() const override {
    return "SET enable_seqscan = on; SET enable_hashjoin = on; SET enable_mergejoin = on";
  }
  std::string analysis_of(const std::string& table) const override { return "ANALYZE " + table; }

  std::string begin_briefly() const override {
    return "BEGIN; SET LOCAL lock_timeout = '200ms'; SET LOCAL enable_seqscan = on";
  }
  std::string time_ago(double seconds) const override {
    return fmt::format("pg_catalog.now() - pg_catalog.make_interval(secs => {:.6f})", seconds);
  }
  std::string seconds_since(const std::string& time) const override {
    return fmt::format("pg_catalog.date_part('epoch', pg_catalog.clock_timestamp() - {})", time);
  }

  std::string row_text(const std::vector<std::string>& columns) const override {
    return fmt::format(R"((ROW({})::text COLLATE "C"))", join(columns, ", "));
  }
  std::vector<std::string> values_in_row_text(std::string_view text) const override {
    return split_row_text(text.substr(1, text.size() - 2), '"');
  }
  // Not every type has its operator in the search path.
  std::string same_key(const std::vector<std::string>& one, const std::vector<std::string>& other) const override {
    return row_text(one) + " = " + row_text(other);
  }

  std::string insert_into(const std::string& table, const std::vector<std::string>& columns) const override {
    constexpr std::string_view kOnly = "ONLY ";
    return "INSERT INTO " + table.substr(table.starts_with(kOnly) ? kOnly.size() : 0) +
           (columns.empty() ? "" : " (" + join(columns, ", ") + ") OVERRIDING SYSTEM VALUE");
  }

 private:
  TableName checkpoints_;
};

}  // namespace

std::unique_ptr<SqlDialect> make_dialect(const TableName& checkpoints) {
  return std::make_unique<PostgresDialect>(checkpoints);
}

}  // namespace redogate::replicat
