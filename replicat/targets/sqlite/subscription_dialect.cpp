#include <fmt/core.h>

#include <algorithm>

#include "replicat/targets/sqlite/feed_dialects.h"

namespace redogate::replicat::sqlite {
namespace {

constexpr std::size_t kLongestSubscriptionName = 30;
constexpr std::size_t kControlColumns = 8;

class SqliteSubscriptions final : public SubscriptionDialect {
 public:
  explicit SqliteSubscriptions(Target& target) : sql_{target} {}

  void create(const std::string& name, const std::string& owner,
              const std::vector<SubscribedTable>& parts) const override {
    if (!owner.empty()) throw feed_mistake("SQLite has no roles, so a subscription has no OWNER");
    if (name.empty() || name.size() > kLongestSubscriptionName)
      throw feed_mistake("the name of a subscription has from 1 to 30 bytes");
    const FeedSql::Table added = sql_.ask(
        fmt::format("INSERT OR IGNORE INTO redogate_subscriptions (name, group_name) VALUES ({}, {}) RETURNING 1",
                    literal(name), literal(sql_.group())));
    if (added.empty()) throw feed_mistake(fmt::format("there is a subscription {} already", display_name(name)));
    for (const SubscribedTable& part : parts) subscribe(name, part);
  }

  void activate(const std::string& name) const override {
    if (is_active(name)) throw feed_mistake(fmt::format("subscription {} is active already", display_name(name)));
    sql_.run(fmt::format(
        "UPDATE redogate_feed_tables SET was_subscribed = 1 WHERE {0}; "
        "UPDATE redogate_subscriptions SET is_active = 1, (low_timeline, low_scn, high_timeline, high_scn) = "
        "(SELECT purged_timeline, purged_scn, purged_timeline, purged_scn "
        "FROM redogate_feed_tables WHERE {0} ORDER BY 1 DESC, 2 DESC LIMIT 1) WHERE name = {1}",
        fmt::format("table_name IN (SELECT table_name FROM redogate_subscribed_tables WHERE subscription = {})",
                    literal(name)),
        literal(name)));
  }

  void extend_window(const std::string& name, Mark applied) const override {
    check_is_active(name);
    sql_.run(
        fmt::format("UPDATE redogate_subscriptions SET (high_timeline, high_scn) = {0} "
                    "WHERE name = {1} AND (high_timeline, high_scn) < {0}",
                    applied.sql(), literal(name)));
  }

  void purge_window(const std::string& name) const override {
    check_is_active(name);
    sql_.run("UPDATE redogate_subscriptions SET (low_timeline, low_scn) = (high_timeline, high_scn) WHERE name = " +
             literal(name));
  }

  void drop(const std::string& name) const override {
    for (const auto& row :
         sql_.ask("SELECT view_name FROM redogate_subscribed_tables WHERE subscription = " + literal(name)))
      sql_.run("DROP VIEW IF EXISTS " + enclose(row[0], '"'));
    sql_.run(
        fmt::format("DELETE FROM redogate_subscribed_tables WHERE subscription = {0}; "
                    "DELETE FROM redogate_subscriptions WHERE name = {0}",
                    literal(name)));
  }

  // The caller's transaction is the only one that writes.
  bool try_lock(const TableName& /*change_table*/) const override { return true; }

  std::string microseconds(std::string_view time) const override {
    return fmt::format(
        "unixepoch(substr({0}, 1, 19)) * 1000000 + CAST(CAST(substr({0}, 20) AS REAL) * 1000000 AS INTEGER)", time);
  }

 private:
  bool is_active(const std::string& name) const {
    return !sql_.ask("SELECT 1 FROM redogate_subscriptions WHERE is_active = 1 AND name = " + literal(name)).empty();
  }
  void check_is_active(const std::string& name) const {
    if (!is_active(name)) throw feed_mistake(fmt::format("subscription {} is not active yet", display_name(name)));
  }

  void subscribe(const std::string& name, const SubscribedTable& part) const {
    std::vector<std::string> columns = sql_.target().tables().shape_of(part.change_table).columns;
    if (!part.columns.empty()) columns.resize(kControlColumns);
    columns.insert(columns.end(), part.columns.begin(), part.columns.end());
    for (std::string& column : columns) column = enclose(column, '"');
    const std::string view = part.view.empty() ? name + '_' + part.change_table.table : part.view;
    // SQLite would create a view of columns that do not exist, hence the SELECT.
    sql_.run(
        fmt::format("CREATE VIEW {0} AS SELECT {1} FROM {2} "
                    "WHERE {3} > (SELECT low_timeline, low_scn FROM redogate_subscriptions WHERE name = {4}) AND "
                    "{3} <= (SELECT high_timeline, high_scn FROM redogate_subscriptions WHERE name = {4}); "
                    "SELECT {1} FROM {2} LIMIT 0; "
                    "INSERT INTO redogate_subscribed_tables VALUES ({4}, {5}, {6}, {7})",
                    enclose(view, '"'), join(columns, ", "), sql_.quoted(part.change_table), FeedSql::kPosition,
                    literal(name), sql_.values(part.change_table), literal(view), literal(join(columns, ", "))));
  }

  FeedSql sql_;
};

}  // namespace

std::unique_ptr<SubscriptionDialect> make_subscription_dialect(Target& target) {
  return std::make_unique<SqliteSubscriptions>(target);
}

}  // namespace redogate::replicat::sqlite
