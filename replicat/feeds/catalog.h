// Redogate's own tables about a target's feeds.
#pragma once

#include "replicat/targets/interface/feed_dialects.h"

namespace redogate::replicat {

class FeedCatalog : public FeedSql {
 public:
  static constexpr std::size_t kLongestName = 63;

  using FeedSql::FeedSql;

  const FeedDialects& dialects() const;  // Throws if the target keeps no feeds.
  bool exists() const;
  void install() const;

  void run_as_one(const std::string& statements) const;  // In a transaction or outside.
  void transact(const std::function<void()>& work) const { transact(dialect().begin_durably(), work); }
  void transact(const std::string& beginning, const std::function<void()>& work) const;

  Mark mark_of_change_set() const;  // All up to it is in this group's change tables.
};

TableName log_name_of(const TableName& base);

}  // namespace redogate::replicat
