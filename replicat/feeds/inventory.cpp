#include "replicat/feeds/inventory.h"

#include <fmt/core.h>

#include "common/base/text.h"

#include "replicat/feeds/view_storage.h"
#include "replicat/heartbeat/lag_history.h"

namespace redogate::replicat {
namespace {

class Inventory {
 public:
  explicit Inventory(Target& target)
      : catalog_{target}, key_{target.key()}, tables_{catalog_.dialect().checkpoint_tables()} {}

  std::vector<OwnObject> feeds() const {
    std::vector<OwnObject> all;
    if (!catalog_.exists()) return all;
    for (const auto& row : catalog_.ask(fmt::format("SELECT view_name, name, group_name, schema_name, table_name FROM "
                                                    "{} JOIN {} ON name = subscription ORDER BY 1",
                                                    catalog_.own("subscribed_tables"), catalog_.own("subscriptions"))))
      add(all, "view", catalog_.normal({"redogate", row[0]}),
          fmt::format("the window of subscription {} on {}", display_name(row[1]),
                      to_string(TableName{row[3], row[4]})),
          row[2]);
    for (const auto& row : catalog_.ask("SELECT schema_name, table_name, group_name, base_schema, base_table FROM " +
                                        catalog_.own("mviews") + " ORDER BY 1, 2")) {
      const TableName view{row[0], row[1]};
      add(all, "view", view, "a materialized view of " + to_string(TableName{row[3], row[4]}), row[2]);
      add(all, "table", ViewStorage::name_of(view), "has the rows of " + to_string(view) + ", and an index on them",
          row[2]);
    }
    for (const auto& row :
         catalog_.ask("SELECT schema_name, table_name, group_name, is_log, source_schema, source_table FROM " +
                      catalog_.own("feed_tables") + " ORDER BY 1, 2"))
      add(all, "table", {row[0], row[1]},
          (row[3] == "1" ? "the materialized view log of " : "the change table of ") +
              to_string(TableName{row[4], row[5]}),
          row[2]);
    return all;
  }

  std::vector<OwnObject> feed_catalog() const {
    std::vector<OwnObject> all;
    if (!catalog_.exists()) return all;
    all = catalog_.dialects().tables->routines();
    for (const FeedCatalogTable& table : kFeedCatalogTables)
      add(all, "table", catalog_.own_name(table.name), table.purpose);
    return all;
  }

  std::vector<OwnObject> checkpoint_tables() const {
    std::vector<OwnObject> all;
    add(all, "table", tables_.checkpoints, "has each replicat's position, so that it applies exactly once");
    add(all, "table", tables_.notes, "has the snapshots of first copies, and what feeds each table");
    if (tables_.applied_ahead) add(all, "table", *tables_.applied_ahead, "has what parallel appliers committed early");
    if (tables_.claims) add(all, "table", *tables_.claims, "says which source table each table is of");
    return all;
  }

  std::vector<OwnObject> heartbeat_tables() const { return LagHistory{catalog_.target()}.objects(); }

  std::vector<OwnObject> outer_objects() const {
    std::vector<OwnObject> all;
    catalog_.with_session([&](SqlSession& sql) { all = sql.outer_objects(); });
    return all;
  }

  std::vector<OwnObject> remove(const std::function<void(const std::string&)>& warn) const {
    std::vector<OwnObject> gone;
    const auto drop = [&](const OwnObject& object) {
      catalog_.run(object.removal);
      gone.push_back(object);
    };
    std::vector<std::string> others;
    catalog_.transact([&] {
      for (const OwnObject& object : feeds()) {
        if (object.group == key_.group) drop(object);
      }
      if (!forget_feeds()) std::ranges::for_each(feed_catalog(), drop);
      others = forget_checkpoints(gone);
      if (const LagHistory history{catalog_.target()}; history.exists())
        catalog_.run(history.removal_of_entries(key_.group));
      if (others.empty()) std::ranges::for_each(heartbeat_tables(), drop);
      if (others.empty()) std::ranges::for_each(checkpoint_tables(), drop);
    });
    if (!others.empty()) warn("the objects that replicats share stay, for " + join(others, ", "));
    for (const OwnObject& object : others.empty() ? outer_objects() : std::vector<OwnObject>{}) {
      try {
        drop(object);
      } catch (const Error& error) {
        warn(fmt::format("{} {} stays: {}", object.kind, object.name, error.cause()));
      }
    }
    return gone;
  }

 private:
  void add(std::vector<OwnObject>& all, const std::string& kind, const TableName& name, std::string purpose,
           std::string group = "") const {
    if (kind == "table" && !catalog_.target().tables().has_table(name)) return;
    all.push_back({kind, to_string(name), std::move(purpose), std::move(group),
                   fmt::format("DROP {} IF EXISTS {}", to_upper(kind), catalog_.quoted(name))});
  }

  // Returns whether other replicats have feeds.
  bool forget_feeds() const {
    if (!catalog_.exists()) return false;
    const std::string is_own = "group_name = " + literal(key_.group);
    const std::string feeds = catalog_.own("feed_tables");
    if (tables_.claims && catalog_.target().tables().has_table(*tables_.claims))
      catalog_.run(fmt::format("DELETE FROM {} WHERE name IN (SELECT table_name FROM {} WHERE {})",
                               catalog_.quoted(*tables_.claims), feeds, is_own));
    catalog_.run(fmt::format("DELETE FROM {} WHERE subscription IN (SELECT name FROM {} WHERE {})",
                             catalog_.own("subscribed_tables"), catalog_.own("subscriptions"), is_own));
    for (const char* table : {"subscriptions", "mviews", "feed_tables", "change_sets"})
      catalog_.run(fmt::format("DELETE FROM {} WHERE {}", catalog_.own(table), is_own));
    return !catalog_.ask("SELECT 1 FROM " + feeds + " LIMIT 1").empty();
  }

  // Returns the other replicats. With no trail known, all rows of this name are taken to be its own.
  std::vector<std::string> forget_checkpoints(std::vector<OwnObject>& gone) const {
    std::vector<std::string> others;
    if (!catalog_.target().tables().has_table(tables_.checkpoints)) return others;
    const std::string table = catalog_.quoted(tables_.checkpoints);
    const auto begins = [](const char* column, const std::string& text) {
      return fmt::format("substr({}, 1, {}) = {}", column, text.size(), literal(text));
    };
    const std::string is_own =
        fmt::format("group_name = {} AND {}", literal(key_.group), begins("trail_id", key_.trail_id));
    if (!catalog_.ask(fmt::format("SELECT 1 FROM {} WHERE {}", table, is_own)).empty())
      gone.push_back({"row of", to_string(tables_.checkpoints), "the replicat's position", key_.group});
    catalog_.run(fmt::format("DELETE FROM {} WHERE {}", table, is_own));
    if (tables_.applied_ahead)
      catalog_.run(fmt::format("DELETE FROM {} WHERE {}", catalog_.quoted(*tables_.applied_ahead), is_own));
    if (catalog_.target().tables().has_table(tables_.notes))
      catalog_.run(
          fmt::format("DELETE FROM {} WHERE {}", catalog_.quoted(tables_.notes), begins("scope", key_.scope())));
    for (const auto& row : catalog_.ask("SELECT DISTINCT group_name FROM " + table))
      others.push_back("replicat " + row[0]);
    return others;
  }

  FeedCatalog catalog_;
  const CheckpointKey& key_;
  CheckpointTables tables_;
};

}  // namespace

std::vector<OwnObject> list_own_objects(Target& target) {
  const Inventory inventory{target};
  std::vector<OwnObject> all;
  for (const auto& some : {inventory.feeds(), inventory.feed_catalog(), inventory.checkpoint_tables(),
                           inventory.heartbeat_tables(), inventory.outer_objects()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

std::vector<OwnObject> remove_own_objects(Target& target, const std::function<void(const std::string&)>& warn) {
  return Inventory{target}.remove(warn);
}

}  // namespace redogate::replicat
