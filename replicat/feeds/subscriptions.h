// The subscribers of one replicat's change tables. On PostgreSQL this calls the functions that jobs call.
#pragma once

#include "replicat/feeds/catalog.h"

namespace redogate::replicat {

class Subscriptions {
 public:
  struct Part {
    TableName change_table;
    std::vector<std::string> columns{};  // None for all.
    std::string view{};                  // Empty for the usual name.
  };
  struct Facts {
    std::string name;
    std::string owner;
    bool is_active = false;
    Mark low;
    Mark high;
    std::vector<TableName> views{};
    std::optional<Timestamp> holds_since{};  // The commit of the oldest row that it has not purged.
  };

  explicit Subscriptions(Target& target) : catalog_{target} {}

  void create(const std::string& name, const std::string& owner, const std::vector<Part>& parts) const;
  void activate(const std::string& name) const;
  void extend_window(const std::string& name) const;
  void purge_window(const std::string& name) const;
  void drop(const std::string& name) const;

  std::vector<Facts> list() const;
  Facts find(const std::string& name) const;
  void remove_purged_rows() const;

 private:
  void subscribe_in_sqlite(const std::string& name, const Part& part) const;
  // Calls the function on PostgreSQL. On SQLite it does `work` with the subscription's condition.
  void act(const char* function, const std::string& name, std::optional<bool> must_be_active,
           const std::function<void(const std::string&)>& work) const;
  std::vector<Facts> read(const std::string& condition) const;
  std::map<TableName, Mark> purges_due(const std::string& condition) const;

  FeedCatalog catalog_;
};

}  // namespace redogate::replicat
