// Where a materialized view's rows are, and the statements that bring them up to date. All run in one snapshot.
//
// The user's view is a plain one over the table mv$_NAME. For a projection that has the base table's key; for a
// summary, the counts from which a sum or an average can be told from NULL.
//
// A sum has the largest scale among its values, and an average's digits follow from that. So where scales may differ,
// the values of each scale are counted, in one number that can be added up: each scale has twelve digits of it. Where
// equal groups may look different, as 1.0 and 1.00 do, the hashes of their rows' texts are added up. That tells whether
// all rows look as the stored group does, and so whether one that does is still there.
#pragma once

#include <map>

#include "replicat/feeds/feed_tables.h"
#include "replicat/feeds/view_query.h"

namespace redogate::replicat {

class ViewStorage {
 public:
  ViewStorage(const FeedCatalog& catalog, TableName view, ViewQuery query, LogLayout log);

  static TableName name_of(const TableName& view) { return {view.schema, "mv$_" + view.table}; }

  void create() const;  // Throws if the query cannot be refreshed fast.
  void refresh_completely() const;
  // From the log's rows that meet the condition. Throws a kFeed Error, with the reason, if only a complete refresh will
  // do.
  void refresh_fast(const std::string& pending) const;

 private:
  // Of each expression: whether its values may differ in scale, and whether equal ones may look different.
  struct Traits {
    bool scale_varies = false;
    bool spelling_varies = false;
  };
  std::vector<Traits> ask_traits(const std::vector<std::string>& expressions) const;
  std::vector<std::string> equality_operators() const;  // Of the keys.
  std::string totals() const;
  void check_expressions() const;
  void check_sqlite_sums_integers() const;
  void check_sums_are_exact() const;
  void build(const std::string& grants) const;
  void fill() const;
  bool has_types_of_query() const;
  void apply_to_projection(const std::string& pending) const;
  std::string rows_from(const std::string& from, const std::string& also = "true") const;
  std::string log_rows(const std::vector<std::string>& columns, const std::string& condition) const;
  std::string inexact_sum() const;
  void apply_to_summary(const std::string& pending) const;

  const FeedCatalog& catalog_;
  TableName view_;
  ViewQuery query_;
  LogLayout log_;
  std::string storage_;
  std::string base_;
  std::vector<std::string> keys_;              // These are the storage's columns: the base's key, or the groups;
  std::vector<std::string> others_;            // the values, or the counts and sums;
  std::vector<std::string> sums_;              // and of those, the sums.
  std::map<std::string, std::string> scales_;  // For a sum whose values differ in scale, the column that counts those.
  std::string spelling_;                       // The hash of a stored group's text, if equal groups may look different.
  std::vector<std::string> computed_;          // What fills the keys and the others.
  std::vector<std::string> shown_;             // The view's select list.
};

}  // namespace redogate::replicat
