// Where a materialized view's rows are, and how they are brought up to date. All runs in one snapshot.
//
// The user's view is a plain one over the table mv$_NAME. For a projection that has the base table's key; for a
// summary, the counts from which a sum or an average can be told from NULL.
#pragma once

#include "replicat/feeds/feed_tables.h"
#include "replicat/feeds/view_query.h"

namespace redogate::replicat {

class ViewStorage {
 public:
  ViewStorage(const FeedCatalog& catalog, const TableName& view, ViewQuery query, const LogLayout& log);

  static TableName name_of(const TableName& view) { return {view.schema, "mv$_" + view.table}; }

  void create() const;  // Throws if the query cannot be refreshed fast.
  void refresh_completely() const;
  // From the log's rows that meet the condition. Throws a kFeed Error with the reason if it takes a complete refresh.
  void refresh_fast(const std::string& pending) const;

 private:
  void store(SqlList& columns, const std::string& name, const std::string& expression);
  std::string store_aggregate(const ViewQuery::Item& item, const ViewDialect::Extras& extras);
  void check_expressions() const;

  const FeedCatalog& catalog_;
  const ViewDialect& dialect_;
  ViewQuery query_;
  bool log_has_old_values_;
  ViewLayout layout_;
};

}  // namespace redogate::replicat
