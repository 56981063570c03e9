// The capability of a target that keeps change tables and materialized views: the part of that work which differs
// between servers. `feeds` has the rest, and says what it is for. All throw as FeedSql does.
#pragma once

#include "replicat/targets/interface/feed_sql.h"
#include "replicat/targets/interface/view_layout.h"

namespace redogate::replicat {

// Its strings are SQL, for the caller to run. Statements end in a semicolon.
class FeedTableDialect {
 public:
  virtual ~FeedTableDialect() = default;

  virtual std::string installation() const = 0;  // Creates kFeedCatalogTables, and what routines() lists.
  virtual std::vector<OwnObject> routines() const = 0;
  virtual std::string as_one(const std::string& statements) const = 0;  // All or none, in a transaction or outside.

  virtual std::string schema_creation(const std::string& schema) const = 0;  // Empty if none is needed.
  virtual std::string log_control_columns() const = 0;                       // sequence$$ and snaptime$$, declared.
  // With no modifier, so that a longer value still fits.
  virtual std::vector<std::string> types_for(const std::vector<ColumnDefinition>& columns) const = 0;

  virtual std::string folded(const std::string& column) const = 0;  // Equal for names of one column.
  virtual std::map<std::string, std::string> types_in(const TableName& table) const = 0;  // By folded name.
  // The type for a column that has values of `present`, and is to take those of `wanted`.
  virtual std::string widened(const std::string& present, const std::string& wanted, bool is_log) const = 0;
  virtual std::string retyping(const TableName& table, const std::string& column, const std::string& type) const = 0;
};

// A change table of a subscription.
struct SubscribedTable {
  TableName change_table;
  std::vector<std::string> columns{};  // None for all.
  std::string view{};                  // Empty for the usual name.
};

// All work within the caller's transaction, and refuse a subscription that is in the wrong state.
class SubscriptionDialect {
 public:
  virtual ~SubscriptionDialect() = default;

  virtual void create(const std::string& name, const std::string& owner,
                      const std::vector<SubscribedTable>& parts) const = 0;
  virtual void activate(const std::string& name) const = 0;
  virtual void extend_window(const std::string& name, Mark applied) const = 0;
  virtual void purge_window(const std::string& name) const = 0;
  virtual void drop(const std::string& name) const = 0;

  virtual bool try_lock(
      const TableName& change_table) const = 0;  // False while a subscription to it is being activated.
  virtual std::string microseconds(
      std::string_view time) const = 0;  // An expression: those of a stored time since 1970.
};

class ViewDialect {
 public:
  // What a summary stores beside its sums, so that they stay as a complete refresh would give them.
  struct Extras {
    std::string spellings{};            // An aggregate, if equal groups may look different.
    std::vector<std::string> scales{};  // For each sum an aggregate, or nothing if its values have one scale.
  };

  virtual ~ViewDialect() = default;

  // One refresh at a time reads a table's log. The lock is taken before the transaction begins.
  virtual void lock_log(const TableName& base) const = 0;
  virtual void unlock_log(const TableName& base) const = 0;
  virtual std::string begin_snapshot(const TableName& base) const = 0;

  // For the making of a layout. `summed` is set in it by then.
  virtual Extras extras_for(const ViewLayout& view, const std::vector<std::string>& groups) const = 0;
  virtual std::string sum_or_zero(const std::string& expression) const = 0;
  virtual std::string average(const std::string& sum, const std::string& count) const = 0;

  // The probe is a temporary table with the view's alias as its name, which the caller drops. The second throws a
  // kFeed Error unless the expression depends on the probe's row alone.
  virtual void create_probe(const ViewLayout& view, const std::string& columns) const = 0;
  virtual void probe(const ViewLayout& view, const std::string& expression) const = 0;

  virtual void build(const ViewLayout& view,
                     const std::string& grants) const = 0;  // Creates its storage, and fills it.
  virtual void fill(const ViewLayout& view) const = 0;
  virtual std::string grants_on(const ViewLayout& view) const = 0;      // Statements, for build().
  virtual FeedSql::Table types_of(const std::string& query) const = 0;  // Equal for queries with equal types.

  // From the log's rows that meet `pending`. They throw a kFeed Error if only a complete refresh will do.
  virtual void refresh_projection(const ViewLayout& view, const std::string& pending) const = 0;
  virtual void refresh_summary(const ViewLayout& view, const std::string& pending) const = 0;
};

struct FeedDialects {
  std::unique_ptr<FeedTableDialect> tables;
  std::unique_ptr<SubscriptionDialect> subscriptions;
  std::unique_ptr<ViewDialect> views;
};

}  // namespace redogate::replicat
