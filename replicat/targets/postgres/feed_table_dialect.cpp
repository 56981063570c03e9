#include <fmt/core.h>

#include <algorithm>

#include "replicat/targets/postgres/feed_dialects.h"
#include "replicat/targets/postgres/feed_functions.h"
#include "replicat/targets/postgres/own_tables.h"

namespace redogate::replicat {
namespace {

class PostgresFeedTables final : public FeedTableDialect {
 public:
  explicit PostgresFeedTables(Target& target) : sql_{target} {}

  // The lock keeps two new replicats from both creating it.
  std::string installation() const override {
    std::string statements = "SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext('redogate.checkpoint'));";
    if (lacks_schema("redogate")) statements += "CREATE SCHEMA IF NOT EXISTS redogate;";
    return statements + sql_.catalog_creation() + postgres_functions();
  }

  std::vector<OwnObject> routines() const override {
    std::vector<OwnObject> all;
    const auto add = [&](const std::string& kind, const char* name, const char* purpose) {
      all.push_back({kind, to_string(sql_.own_name(name)), purpose, "",
                     fmt::format("DROP {} IF EXISTS {}", to_upper(kind), sql_.own(name))});
    };
    add("view", "my_subscriptions", "shows a role its subscriptions");
    for (const PostgresFunction& function : all_postgres_functions()) add("function", function.name, function.purpose);
    return all;
  }

  // The statements of one message are one transaction.
  std::string as_one(const std::string& statements) const override { return statements; }

  std::string schema_creation(const std::string& schema) const override {
    if (!lacks_schema(schema)) return "";
    return fmt::format("CREATE SCHEMA {0}; COMMENT ON SCHEMA {0} IS '{1}';", enclose(schema, '"'), kFeedSchemaComment);
  }

  std::string log_control_columns() const override {
    return "sequence$$ bigint GENERATED ALWAYS AS IDENTITY, snaptime$$ timestamptz DEFAULT '4000-01-01 00:00:00+00'";
  }

  // A type that the target may lack, or that looks names up, is text.
  std::vector<std::string> types_for(const std::vector<ColumnDefinition>& columns) const override {
    std::vector<std::string> wanted;
    for (const ColumnDefinition& column : columns) {
      const std::string& type = column.type_name;
      const bool is_plain =
          std::ranges::all_of(type, [](char c) { return is_word_character(c) || c == '[' || c == ']'; }) &&
          !type.starts_with("reg") && !type.starts_with("bit");
      wanted.push_back(fmt::format("({}, 'pg_catalog.{}')", wanted.size(), is_plain ? type : "text"));
    }
    std::vector<std::string> types;
    for (const auto& row :
         sql_.ask(fmt::format("SELECT coalesce(pg_catalog.format_type(pg_catalog.to_regtype(t), -1), 'text') "
                              "FROM (VALUES {}) v (n, t) ORDER BY n",
                              join(wanted, ", "))))
      types.push_back(row[0]);
    return types;
  }

  std::string folded(const std::string& column) const override { return column; }

  std::map<std::string, std::string> types_in(const TableName& table) const override {
    std::map<std::string, std::string> types;
    for (const auto& row :
         sql_.ask(fmt::format("SELECT attname, pg_catalog.format_type(atttypid, -1) FROM pg_catalog.pg_attribute "
                              "WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped",
                              literal(sql_.quoted(table)))))
      types[row[0]] = row[1];
    return types;
  }

  // It only ever rises, whichever of a backlog's definitions comes next.
  std::string widened(const std::string& present, const std::string& wanted, bool /*is_log*/) const override {
    constexpr auto kNumbers = std::to_array<std::string_view>({"smallint", "integer", "bigint", "numeric"});
    const auto* const first = std::ranges::find(kNumbers, present);
    const auto* const second = std::ranges::find(kNumbers, wanted);
    if (first != kNumbers.end() && second != kNumbers.end()) return std::string{*std::max(first, second)};
    return present == wanted ? present : "text";
  }

  std::string retyping(const TableName& table, const std::string& column, const std::string& type) const override {
    return fmt::format("SELECT redogate.widen({}, {}, {});", sql_.values(table), literal(column), literal(type));
  }

 private:
  bool lacks_schema(const std::string& schema) const {
    return sql_.target().tables().look_for({schema, ""}) == Presence::kMissing;
  }

  FeedSql sql_;
};

}  // namespace

std::unique_ptr<FeedTableDialect> make_feed_table_dialect(Target& target) {
  return std::make_unique<PostgresFeedTables>(target);
}

}  // namespace redogate::replicat
