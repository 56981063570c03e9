#include "replicat/feeds/subscriptions.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kLongestSubscriptionName = 30;
constexpr std::size_t kControlColumns = 8;

Error no_such_subscription(const std::string& name) {
  return feed_mistake(fmt::format("there is no subscription {}", display_name(name)), "INFO SUBSCRIPTION lists them.");
}

}  // namespace

void Subscriptions::create(const std::string& name, const std::string& owner, const std::vector<Part>& parts) const {
  for (const Part& part : parts) {
    if (catalog_.exists() &&
        !catalog_
             .ask(fmt::format("SELECT 1 FROM {} WHERE {} AND is_log = 0 AND group_name = {}",
                              catalog_.own("feed_tables"), catalog_.is(part.change_table), literal(catalog_.group())))
             .empty())
      continue;
    throw feed_mistake(
        fmt::format("{} is not a change table of this replicat", to_string(part.change_table)),
        "A replicat creates them when it starts, or else at a table's first change. LIST OBJECTS shows them.");
  }
  catalog_.transact([&] {
    if (!catalog_.in_postgres()) {
      if (!owner.empty()) throw feed_mistake("SQLite has no roles, so a subscription has no OWNER");
      if (name.empty() || name.size() > kLongestSubscriptionName)
        throw feed_mistake("the name of a subscription has from 1 to 30 bytes");
      if (catalog_
              .ask(fmt::format(
                  "INSERT OR IGNORE INTO redogate_subscriptions (name, group_name) VALUES ({}, {}) RETURNING 1",
                  literal(name), literal(catalog_.group())))
              .empty())
        throw feed_mistake(fmt::format("there is a subscription {} already", display_name(name)));
      for (const Part& part : parts) subscribe_in_sqlite(name, part);
      return;
    }
    catalog_.run(fmt::format("SELECT redogate.create_subscription({}, {})", literal(name),
                             owner.empty() ? "NULL" : literal(enclose(owner, '"'))));
    for (const Part& part : parts) {
      std::vector<std::string> columns = part.columns;
      std::ranges::transform(columns, columns.begin(), literal);
      catalog_.run(fmt::format("SELECT redogate.subscribe({}, {}, {}, {})", literal(name),
                               literal(catalog_.quoted(catalog_.normal(part.change_table))),
                               columns.empty() ? "NULL" : "ARRAY[" + join(columns, ", ") + ']',
                               part.view.empty() ? "NULL" : literal(part.view)));
    }
  });
}

void Subscriptions::subscribe_in_sqlite(const std::string& name, const Part& part) const {
  std::vector<std::string> columns = catalog_.target().shape_of(part.change_table).columns;
  if (!part.columns.empty()) columns.resize(kControlColumns);
  columns.insert(columns.end(), part.columns.begin(), part.columns.end());
  for (std::string& column : columns) column = enclose(column, '"');
  const std::string view = part.view.empty() ? name + '_' + part.change_table.table : part.view;
  // SQLite would create a view of columns that do not exist, hence the SELECT.
  catalog_.run(
      fmt::format("CREATE VIEW {0} AS SELECT {1} FROM {2} WHERE {3} > (SELECT low_timeline, low_scn FROM "
                  "redogate_subscriptions WHERE name = {4}) AND "
                  "{3} <= (SELECT high_timeline, high_scn FROM redogate_subscriptions WHERE name = {4}); SELECT {1} "
                  "FROM {2} LIMIT 0; "
                  "INSERT INTO redogate_subscribed_tables VALUES ({4}, {5}, {6}, {7})",
                  enclose(view, '"'), join(columns, ", "), catalog_.quoted(part.change_table), FeedCatalog::kPosition,
                  literal(name), catalog_.values(part.change_table), literal(view), literal(join(columns, ", "))));
}

void Subscriptions::act(const char* function, const std::string& name, std::optional<bool> must_be_active,
                        const std::function<void(const std::string&)>& work) const {
  catalog_.transact([&] {
    const bool is_active = find(name).is_active;
    if (catalog_.in_postgres()) return catalog_.run(fmt::format("SELECT redogate.{}({})", function, literal(name)));
    if (is_active != must_be_active.value_or(is_active))
      throw feed_mistake(
          fmt::format("subscription {} is {}", display_name(name), is_active ? "active already" : "not active yet"));
    work("name = " + literal(name));
  });
}

void Subscriptions::activate(const std::string& name) const {
  act("activate_subscription", name, false, [&](const std::string& is_it) {
    catalog_.run(fmt::format(
        "UPDATE redogate_feed_tables SET was_subscribed = 1 WHERE {0}; UPDATE redogate_subscriptions SET is_active = "
        "1, "
        "(low_timeline, low_scn, high_timeline, high_scn) = (SELECT purged_timeline, purged_scn, purged_timeline, "
        "purged_scn "
        "FROM redogate_feed_tables WHERE {0} ORDER BY 1 DESC, 2 DESC LIMIT 1) WHERE {1}",
        fmt::format("table_name IN (SELECT table_name FROM redogate_subscribed_tables WHERE subscription = {})",
                    literal(name)),
        is_it));
  });
}

void Subscriptions::extend_window(const std::string& name) const {
  act("extend_window", name, true, [&](const std::string& is_it) {
    catalog_.run(
        fmt::format("UPDATE redogate_subscriptions SET (high_timeline, high_scn) = {0} WHERE {1} AND (high_timeline, "
                    "high_scn) < {0}",
                    catalog_.mark_of_change_set().sql(), is_it));
  });
}

void Subscriptions::purge_window(const std::string& name) const {
  act("purge_window", name, true, [&](const std::string& is_it) {
    catalog_.run("UPDATE redogate_subscriptions SET (low_timeline, low_scn) = (high_timeline, high_scn) WHERE " +
                 is_it);
  });
}

void Subscriptions::drop(const std::string& name) const {
  act("drop_subscription", name, std::nullopt, [&](const std::string& is_it) {
    for (const TableName& view : find(name).views) catalog_.run("DROP VIEW IF EXISTS " + catalog_.quoted(view));
    catalog_.run(fmt::format(
        "DELETE FROM redogate_subscribed_tables WHERE subscription = {}; DELETE FROM redogate_subscriptions WHERE {}",
        literal(name), is_it));
  });
}

std::vector<Subscriptions::Facts> Subscriptions::list() const { return read("true"); }

Subscriptions::Facts Subscriptions::find(const std::string& name) const {
  std::vector<Facts> found = read("name = " + literal(name));
  if (found.empty()) throw no_such_subscription(name);
  return std::move(found.front());
}

std::vector<Subscriptions::Facts> Subscriptions::read(const std::string& condition) const {
  std::vector<Facts> all;
  if (!catalog_.exists()) return all;
  for (const auto& row : catalog_.ask(fmt::format("SELECT name, owner, is_active, low_timeline, low_scn, "
                                                  "high_timeline, high_scn, schema_name, table_name, view_name "
                                                  "FROM {0} LEFT JOIN {1} ON subscription = name WHERE "
                                                  "coalesce(group_name, {2}) = {2} AND {3} ORDER BY name, view_name",
                                                  catalog_.own("subscriptions"), catalog_.own("subscribed_tables"),
                                                  literal(catalog_.group()), condition))) {
    if (all.empty() || all.back().name != row[0])
      all.push_back({row[0], row[1], row[2] == "1", Mark::of(row[3], row[4]), Mark::of(row[5], row[6])});
    Facts& facts = all.back();
    if (row[9].empty()) continue;
    facts.views.push_back(catalog_.normal({"redogate", row[9]}));
    if (!facts.is_active || !catalog_.target().has_table({row[7], row[8]})) continue;
    for (const auto& oldest :
         catalog_.ask(fmt::format("SELECT {} FROM {} WHERE {} > {} ORDER BY timeline$, cscn$ LIMIT 1",
                                  catalog_.microseconds("commit_timestamp$"), catalog_.quoted({row[7], row[8]}),
                                  FeedCatalog::kPosition, facts.low.sql())))
      facts.holds_since =
          std::min(facts.holds_since.value_or(Timestamp::max()), Timestamp{Duration{std::stoll(oldest[0])}});
  }
  return all;
}

// A table that has never had a subscriber keeps its rows for the first.
std::map<TableName, Mark> Subscriptions::purges_due(const std::string& condition) const {
  const Mark applied = catalog_.mark_of_change_set();
  std::map<TableName, Mark> purged;
  std::map<TableName, Mark> due;
  for (const auto& row : catalog_.ask(fmt::format(
           "SELECT schema_name, table_name, purged_timeline, purged_scn, low_timeline, low_scn FROM {} f "
           "LEFT JOIN {} USING (schema_name, table_name) LEFT JOIN {} s ON name = subscription AND is_active = 1 "
           "WHERE was_subscribed = 1 AND f.group_name = {} AND {}",
           catalog_.own("feed_tables"), catalog_.own("subscribed_tables"), catalog_.own("subscriptions"),
           literal(catalog_.group()), condition))) {
    purged[{row[0], row[1]}] = Mark::of(row[2], row[3]);
    Mark& goal = due.try_emplace({row[0], row[1]}, applied).first->second;
    if (!row[4].empty()) goal = std::min(goal, Mark::of(row[4], row[5]));
  }
  std::erase_if(due, [&](const auto& entry) { return entry.second <= purged.at(entry.first); });
  return due;
}

void Subscriptions::remove_purged_rows() const {
  if (!catalog_.exists()) return;
  for (const auto& entry : purges_due("true")) {
    const std::string is_it = catalog_.is(entry.first);
    catalog_.transact([&] {
      // A subscription that is being activated holds this lock.
      if (catalog_.in_postgres() &&
          catalog_.ask("SELECT 1 FROM redogate.feed_tables WHERE " + is_it + " FOR UPDATE SKIP LOCKED").empty())
        return;
      for (const auto& [table, goal] : purges_due(is_it)) {
        catalog_.run(fmt::format(
            "DELETE FROM {0} WHERE {1} <= {2}; UPDATE {3} SET (purged_timeline, purged_scn) = {2} WHERE {4}",
            catalog_.quoted(table), FeedCatalog::kPosition, goal.sql(), catalog_.own("feed_tables"), is_it));
      }
    });
  }
}

}  // namespace redogate::replicat
