// Redogate's own tables about a target's feeds, and the little by which the two dialects differ for them.
#pragma once

#include <array>

#include "common/base/error.h"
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

// A failure is an Error: with Code::kTargetBusy if it may pass, and else with kFeed.
class FeedCatalog {
 public:
  using Table = std::vector<std::vector<std::string>>;
  struct OwnTable {
    const char* name;
    const char* columns;
    const char* purpose;
  };

  static constexpr std::size_t kLongestName = 63;
  static constexpr const char* kSchemaComment = "Created by Redogate for change tables";
  static constexpr const char* kPosition = "(timeline$, cscn$)";
  static const std::array<OwnTable, 5> kTables;

  explicit FeedCatalog(Target& target)
      : target_{target}, in_postgres_{target.sql() != nullptr && target.sql()->speaks_postgres()} {}

  Target& target() const { return target_; }
  const std::string& group() const { return target_.key().group; }
  bool in_postgres() const { return in_postgres_; }
  bool exists() const { return target_.tables().has_table(own_name("feed_tables")); }
  void install() const;

  TableName own_name(std::string_view name) const;
  std::string own(std::string_view name) const { return quoted(own_name(name)); }
  TableName normal(TableName name) const;  // With no schema in SQLite, and in PostgreSQL public for none.
  std::string quoted(const TableName& name) const;
  std::string values(const TableName& name) const;  // Its two parts, as constants.
  std::string is(const TableName& name) const { return "(schema_name, table_name) = (" + values(name) + ')'; }
  std::string microseconds(std::string_view time) const;

  void run(const std::string& statements) const;
  void run_as_one(const std::string& statements) const;  // In a transaction or outside.
  Rows fetch(const std::string& statement) const;
  Table ask(const std::string& statement) const;
  void transact(const std::function<void()>& work, const std::string& postgres_beginning = "BEGIN") const;

  Mark mark_of_change_set() const;  // All up to it is in this group's change tables.

 private:
  Target& target_;
  bool in_postgres_;
};

TableName log_name_of(const TableName& base);
Error feed_mistake(std::string_view cause, std::string_view next_step = "");

}  // namespace redogate::replicat
