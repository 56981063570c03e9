// Before MySQL 9.6, and in MariaDB, the rows that a foreign key deletes or updates are not in the log. The parent's row
// is, so the target can find them itself: these records have the statements for that.
//
// Why they hit the same rows. The target has the rows that the source had, and they follow the parent's change at once.
// A child's rows are found by the parent's values, and a grandchild's through the child's, so the deepest come first.
// The source's collation may also take other texts for equal. Such a child has no parent with exactly its value, since
// the parent's values are unique under that collation. So a last record has the target look for one, and stop if it
// finds it.
#pragma once

#include <set>
#include "extract/sources/mysql/schema/scope.h"

namespace redogate::extract::binlog {

struct Reference {
  const Table* child;
  const ForeignKey* key;
};

// Of a catalog that does not change meanwhile.
class Cascades {
 public:
  using Constants = std::map<std::string, std::string>;  // By the column's name in lower case; in SQL.

  explicit Cascades(const Scope& scope);

  bool reach_captured_table(const TableName& parent) const { return reaching_.contains(parent); }
  std::vector<TableName> captured_with(const TableName& parent) const;  // It, and what its keys' actions reach.
  Names referred_columns(const TableName& parent) const;                // In lower case.

  std::vector<Ddl> of_deletes(const TableName& parent, const std::vector<Constants>& rows) const;
  std::vector<Ddl> of_update(const TableName& parent, const Constants& row, const Constants& changed) const;

 private:
  struct Walk;
  using Choice = std::function<SqlText(const ForeignKey&)>;  // Gives the parent's values, for after IN.

  void follow(const TableName& parent, const Choice& choice, const Constants* changed, Walk& walk) const;
  void check_none_is_left(const Reference& reference, const SqlText& values, Walk& walk) const;
  void act_on_child(const Reference& reference, const SqlText& values, const Constants* changed, Walk& walk) const;

  const Scope& scope_;
  std::map<TableName, std::vector<Reference>> references_;  // Those with an action, by their parents.
  std::set<TableName> reaching_;
};

bool has_action(const ForeignKey& key);

}  // namespace redogate::extract::binlog
