// The subscribers of one replicat's change tables.  Each has a window of commits, which it extends and then purges.
#pragma once

#include "replicat/feeds/catalog.h"

namespace redogate::replicat {

class Subscriptions {
 public:
  using Part = SubscribedTable;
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
  const SubscriptionDialect& dialect() const { return *catalog_.dialects().subscriptions; }
  // In a transaction, once the subscription is known to exist.
  void act_on(const std::string& name, const std::function<void()>& work) const;
  std::vector<Facts> read(const std::string& condition) const;
  std::map<TableName, Mark> purges_due(const std::string& condition) const;

  FeedCatalog catalog_;
};

}  // namespace redogate::replicat
