#include "replicat/apply/table_creation.h"

#include <algorithm>

#include "replicat/feeds/feed_tables.h"

namespace redogate::replicat {
namespace {

// As in Router::resolve(), the first MAP to a table wins.
void create_each(const Router& router, Target& target, const TableDefinition& source,
                 std::vector<Destination> destinations) {
  std::ranges::copy(change_tables_of(router.settings(), source), std::back_inserter(destinations));
  std::set<TableName> seen;
  for (const Destination& destination : destinations) {
    const bool is_first = seen.insert(destination.name).second;
    if (is_first || router.settings().allow_duplicate_maps) create_tables(router, target, source, destination);
  }
}

}  // namespace

void create_tables(const Router& router, Target& target, const TableDefinition& source,
                   const Destination& destination) {
  const auto& [rule, name, ancestor] = destination;
  const FeedRule& feed = rule->rows.feed;
  const TableName& mapped = mapped_name(source, ancestor);
  if (feed.is_set()) {
    const auto mapper = router.mapper_for(source, destination);
    prepare_feed_table(target, feed.is_log() ? log_name_of(name) : name, mapped, feed, *mapper->feed(),
                       router.environment());
  } else if (TableMaker* maker = target.table_maker()) {
    const auto mapper = router.mapper_for(source, destination);
    maker->create_if_missing(mapper ? *mapper->table() : source, name);
  }
  for (const MapRule& exception : rule->exceptions)
    create_tables(router, target, source, {&exception, exception.target.fill_in(mapped), ancestor});
  if (!rule->logs.empty() && target.tables().has_table(name))
    create_tables(router, target, source, {&rule->logs.front(), name, ancestor});
}

void create_tables_for_routes(Router& router, Target& target, const TablePointer& source) {
  if (router.has_routes(source)) return;
  if (target.table_maker() == nullptr && !router.settings().has_feeds()) return;
  create_each(router, target, *source, router.reachable_destinations(*source));
}

void create_change_tables(const Router& router, Target& target, const TablePointer& source) {
  if (!router.has_change_table_routes(source)) create_each(router, target, *source, {});
}

}  // namespace redogate::replicat
