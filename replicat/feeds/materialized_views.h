// The views that are registered on one replicat's logs.
//
// A refresh reads the log's rows with a SNAPTIME$$ after its last, and stamps those that had none. So it needs no order
// of commits, only one snapshot of the table and its log, which the replicat changes together.
#pragma once

#include "replicat/feeds/view_storage.h"

namespace redogate::replicat {

class MaterializedViews {
 public:
  struct Facts {
    TableName name;
    TableName base;
    std::string query;
    LogLayout layout;  // Of the log, when the view was registered.
    Duration every{};  // Zero for on demand.
    Timestamp refreshed{};
  };
  struct Refresh {
    std::uint64_t log_rows = 0;
    std::string why_complete{};  // Empty if it was fast.
  };

  explicit MaterializedViews(Target& target) : catalog_{target} {}

  void add(const TableName& name, const std::string& query, Duration every) const;
  Refresh refresh(const TableName& name, bool completely) const;
  void drop(const TableName& name) const;

  std::vector<Facts> list() const { return read("true"); }
  bool is_stale(const Facts& view) const;

 private:
  std::vector<Facts> read(const std::string& condition) const;
  Facts find(const TableName& name) const;
  ViewQuery parse(const std::string& query) const;
  LogLayout layout_of_log(const TableName& base) const;
  std::string pending_for(const Facts& view) const;
  std::string try_fast_refresh(const Facts& view) const;
  void in_snapshot(const TableName& base, const std::function<void()>& work) const;
  void consume_log(const TableName& view, const TableName& base) const;

  FeedCatalog catalog_;
};

}  // namespace redogate::replicat
