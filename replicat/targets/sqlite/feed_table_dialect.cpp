#include <fmt/core.h>

#include <algorithm>

#include "replicat/targets/sqlite/feed_dialects.h"
#include "replicat/targets/sqlite/values.h"

namespace redogate::replicat::sqlite {
namespace {

class SqliteFeedTables final : public FeedTableDialect {
 public:
  explicit SqliteFeedTables(Target& target) : sql_{target} {}

  std::string installation() const override { return sql_.catalog_creation(); }
  std::vector<OwnObject> routines() const override { return {}; }
  std::string as_one(const std::string& statements) const override {
    return "SAVEPOINT feed; " + statements + "; RELEASE feed";
  }

  std::string schema_creation(const std::string& /*schema*/) const override { return ""; }
  std::string log_control_columns() const override {
    return "sequence$$ INTEGER PRIMARY KEY AUTOINCREMENT, snaptime$$ TEXT DEFAULT '4000-01-01 00:00:00+00'";
  }
  std::vector<std::string> types_for(const std::vector<ColumnDefinition>& columns) const override {
    std::vector<std::string> types;
    types.reserve(columns.size());
    for (const ColumnDefinition& column : columns) types.emplace_back(declared_type_for(column.type));
    return types;
  }

  std::string folded(const std::string& column) const override { return to_lower(column); }
  std::map<std::string, std::string> types_in(const TableName& table) const override {
    std::map<std::string, std::string> types;
    for (const auto& row :
         sql_.ask(fmt::format("SELECT lower(name), type FROM pragma_table_info({})", literal(table.table))))
      types[row[0]] = row[1];
    return types;
  }

  // A refresh reads the log's values as they are, so they need the very type of the table's.
  std::string widened(const std::string& present, const std::string& wanted, bool is_log) const override {
    return is_log || present == wanted ? wanted : "TEXT";
  }

  // With a writable schema, SQLite lets a column go that views read.
  std::string retyping(const TableName& table, const std::string& column, const std::string& type) const override {
    return fmt::format(
        "PRAGMA writable_schema = ON; ALTER TABLE {0} ADD retyped$ {2}; UPDATE {0} SET retyped$ = {1}; "
        "ALTER TABLE {0} DROP {1}; ALTER TABLE {0} RENAME retyped$ TO {1}; PRAGMA writable_schema = OFF;",
        sql_.quoted(table), enclose(column, '"'), type);
  }

 private:
  FeedSql sql_;
};

}  // namespace

std::unique_ptr<FeedTableDialect> make_feed_table_dialect(Target& target) {
  return std::make_unique<SqliteFeedTables>(target);
}

}  // namespace redogate::replicat::sqlite
