// Names and statements for change tables and materialized views, for `feeds` and for each target's dialect of them.
#pragma once

#include <array>
#include <functional>

#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

// A position in the source's commit order, as a change table's rows have it.
struct Mark {
  std::int64_t timeline = 0;
  std::int64_t scn = 0;

  static Mark of(const std::string& timeline, const std::string& scn) {
    return {std::stoll(timeline), std::stoll(scn)};
  }
  std::string sql() const { return '(' + std::to_string(timeline) + ", " + std::to_string(scn) + ')'; }
  friend auto operator<=>(const Mark&, const Mark&) = default;
};

// Redogate's own tables about a target's feeds.
struct FeedCatalogTable {
  const char* name;
  const char* columns;
  const char* purpose;
};
extern const std::array<FeedCatalogTable, 5> kFeedCatalogTables;

// A failure is an Error: with Code::kTargetBusy if it may pass, and else with kFeed.
class FeedSql {
 public:
  using Table = std::vector<std::vector<std::string>>;

  static constexpr const char* kPosition = "(timeline$, cscn$)";

  explicit FeedSql(Target& target) : target_{target} {}

  Target& target() const { return target_; }
  const std::string& group() const { return target_.key().group; }
  const SqlDialect& dialect() const { return session().dialect(); }

  TableName own_name(std::string_view name) const { return dialect().own_name(name); }
  std::string own(std::string_view name) const { return quoted(own_name(name)); }
  TableName normal(const TableName& name) const { return dialect().full_name(name); }
  std::string quoted(const TableName& name) const { return dialect().quoted(name); }
  std::string values(const TableName& name) const;  // Its two parts, as constants.
  std::string is(const TableName& name) const { return "(schema_name, table_name) = (" + values(name) + ')'; }
  std::string catalog_creation() const;  // The statements that create kFeedCatalogTables.

  void with_session(const std::function<void(SqlSession&)>& work) const;
  void run(const std::string& statements) const;
  Rows fetch(const std::string& statement) const;
  Table ask(const std::string& statement) const;

 private:
  SqlSession& session() const;

  Target& target_;
};

Error feed_mistake(std::string_view cause, std::string_view next_step = "");
[[noreturn]] void refuse_view(std::string_view reason, std::string_view next_step = "");

}  // namespace redogate::replicat
