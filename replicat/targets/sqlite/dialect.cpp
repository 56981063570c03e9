#include "replicat/targets/sqlite/dialect.h"

#include <fmt/core.h>

#include <span>

namespace redogate::replicat::sqlite {
namespace {

// In halves, since SQLite limits the depth of an expression.
std::string concatenation(std::span<const std::string> parts) {
  if (parts.empty()) return "''";
  if (parts.size() == 1)  // quote() would stop at a NUL in a text.
    return fmt::format("quote(iif(instr(CAST({0} AS BLOB), x'00'), CAST({0} AS BLOB), {0}))", parts.front());
  return fmt::format("({} || ',' || {})", concatenation(parts.first(parts.size() / 2)),
                     concatenation(parts.subspan(parts.size() / 2)));
}

class SqliteDialect final : public SqlDialect {
 public:
  TableName own_name(std::string_view name) const override { return {"", "redogate_" + std::string{name}}; }
  TableName full_name(TableName name) const override { return {"", std::move(name.table)}; }
  std::string quoted(const TableName& name) const override { return enclose(name.table, '"'); }
  CheckpointTables checkpoint_tables() const override {
    return {.checkpoints = own_name("checkpoint"), .notes = own_name("loads"), .claims = own_name("tables")};
  }

  std::string begin_durably() const override { return "BEGIN IMMEDIATE"; }
  std::string bulk_settings() const override { return ""; }
  std::string analysis_of(const std::string& /*table*/) const override { return ""; }

  std::string begin_briefly() const override { return "BEGIN"; }  // Apply would wait for the same lock.
  std::string time_ago(double seconds) const override {
    return fmt::format("strftime('%Y-%m-%d %H:%M:%f', 'now', '{:+.3f} seconds')", -seconds);
  }
  std::string seconds_since(const std::string& time) const override {
    return fmt::format("round((julianday('now') - julianday({})) * 86400, 3)", time);
  }

  std::string row_text(const std::vector<std::string>& columns) const override { return concatenation(columns); }
  std::vector<std::string> values_in_row_text(std::string_view text) const override {
    return split_row_text(text, '\'');
  }

  // The plain comparison can use the key's index.
  std::string same_key(const std::vector<std::string>& one, const std::vector<std::string>& other) const override {
    std::vector<std::string> terms;
    terms.reserve(one.size());
    for (std::size_t index = 0; index < one.size(); ++index) terms.push_back(one[index] + " = " + other.at(index));
    return join(terms, " AND ");
  }

  std::string insert_into(const std::string& table, const std::vector<std::string>& columns) const override {
    return "INSERT INTO " + table + (columns.empty() ? "" : " (" + join(columns, ", ") + ')');
  }
};

}  // namespace

const SqlDialect& dialect() {
  static const SqliteDialect only{};
  return only;
}

}  // namespace redogate::replicat::sqlite
