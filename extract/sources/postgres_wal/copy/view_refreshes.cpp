#include "extract/sources/postgres_wal/copy/view_refreshes.h"

#include <map>

namespace redogate::extract {
namespace {

// An object is named by its catalog and its OID. What a view reads is recorded under its rule.
constexpr const char* kReadsQuery = R"(
  SELECT DISTINCT coalesce('pg_class'::regclass::oid || ' ' || ev_class, classid || ' ' || objid), refclassid || ' ' || refobjid
  FROM pg_catalog.pg_depend LEFT JOIN pg_catalog.pg_rewrite r ON classid = r.tableoid AND objid = r.oid
  WHERE objid >= 16384 AND refobjid >= 16384 AND (ev_type = '1' OR classid = 'pg_proc'::regclass))";

constexpr const char* kStoredViewsQuery = R"(
  SELECT c.tableoid || ' ' || c.oid, nspname, relname, relispopulated
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE relkind = 'm' ORDER BY c.oid)";

struct ReadObject {
  std::vector<ReadObject*> reads{};
  std::optional<ViewRefresh> view{};
  bool is_visited = false;
};

// Depth first, with a stack of its own, since a chain may be long.
void add_after_what_it_reads(ReadObject& first, std::vector<ViewRefresh>& order) {
  if (std::exchange(first.is_visited, true)) return;
  for (std::vector<ReadObject*> path{&first}; !path.empty();) {
    ReadObject& object = *path.back();
    if (object.reads.empty()) {
      if (object.view) order.push_back({object.view->name, true});
      path.pop_back();
      continue;
    }
    if (!std::exchange(object.reads.back()->is_visited, true)) path.push_back(object.reads.back());
    object.reads.pop_back();
  }
}

}  // namespace

std::vector<ViewRefresh> plan_view_refreshes(postgres::Connection& connection,
                                             const std::function<bool(const TableName&)>& is_wanted) {
  std::map<std::string, ReadObject> objects;
  std::vector<ReadObject*> filled;
  std::vector<ViewRefresh> emptied;
  const postgres::Result views = connection.query(kStoredViewsQuery);
  for (int row = 0; row < views.rows(); ++row) {
    const ViewRefresh view{{views.text(row, 1), views.text(row, 2)}, views.boolean(row, 3)};
    if (!is_wanted(view.name)) continue;
    ReadObject& object = objects[views.text(row, 0)];
    object.view = view;
    view.with_data ? filled.push_back(&object) : emptied.push_back(view);
  }
  if (filled.empty()) return emptied;
  const postgres::Result reads = connection.query(kReadsQuery);
  for (int row = 0; row < reads.rows(); ++row)
    objects[reads.text(row, 0)].reads.push_back(&objects[reads.text(row, 1)]);
  // One that has no data is filled all the same if another reads it, and is emptied at the end.
  std::vector<ViewRefresh> order;
  for (ReadObject* view : filled) add_after_what_it_reads(*view, order);
  order.insert(order.end(), emptied.begin(), emptied.end());
  return order;
}

}  // namespace redogate::extract
