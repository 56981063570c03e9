#include "replicat/feeds/subscriptions.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace redogate::replicat {
namespace {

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
  catalog_.transact([&] { dialect().create(name, owner, parts); });
}

void Subscriptions::act_on(const std::string& name, const std::function<void()>& work) const {
  catalog_.transact([&] {
    find(name);
    work();
  });
}

void Subscriptions::activate(const std::string& name) const {
  act_on(name, [&] { dialect().activate(name); });
}

void Subscriptions::extend_window(const std::string& name) const {
  act_on(name, [&] { dialect().extend_window(name, catalog_.mark_of_change_set()); });
}

void Subscriptions::purge_window(const std::string& name) const {
  act_on(name, [&] { dialect().purge_window(name); });
}

void Subscriptions::drop(const std::string& name) const {
  act_on(name, [&] { dialect().drop(name); });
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
    if (!facts.is_active || !catalog_.target().tables().has_table({row[7], row[8]})) continue;
    for (const auto& oldest :
         catalog_.ask(fmt::format("SELECT {} FROM {} WHERE {} > {} ORDER BY timeline$, cscn$ LIMIT 1",
                                  dialect().microseconds("commit_timestamp$"), catalog_.quoted({row[7], row[8]}),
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
      if (!dialect().try_lock(entry.first)) return;
      for (const auto& [table, goal] : purges_due(is_it)) {
        catalog_.run(
            fmt::format("DELETE FROM {} WHERE {} <= {}", catalog_.quoted(table), FeedCatalog::kPosition, goal.sql()));
        catalog_.run(fmt::format("UPDATE {} SET purged_timeline = {}, purged_scn = {} WHERE {}",
                                 catalog_.own("feed_tables"), goal.timeline, goal.scn, is_it));
      }
    });
  }
}

}  // namespace redogate::replicat
