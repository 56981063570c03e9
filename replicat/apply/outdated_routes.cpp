#include "replicat/apply/outdated_routes.h"

#include <algorithm>

#include "common/base/text.h"
#include "replicat/apply/ddl_applier.h"

namespace redogate::replicat {
namespace {

std::set<TableName> source_names_in(const Ddl& ddl) {
  std::set<TableName> names{ddl.is_of_table() ? ddl.table.name : ddl.object};
  if (ddl.effect == DdlEffect::kMove) names.insert({ddl.from.name, ddl.to.name});
  return names;
}

// Under every MAP that could take it, by its name before or after.
std::set<TableName> target_names_in(const Router& router, const Ddl& ddl) {
  std::set<TableName> names;
  const auto add = [&](const Destination* destination) {
    const MappedDdl mapped = map_ddl(router, ddl, destination);
    names.insert(ddl.is_of_table() ? mapped.table : mapped.object);
    if (ddl.effect == DdlEffect::kMove) names.insert({mapped.from, mapped.to});
    if (destination != nullptr && destination->ancestor == 0) names.insert(destination->name);
  };
  add(nullptr);
  if (!ddl.is_of_table()) return names;
  TableDefinition table = ddl.table;
  for (const TableName& name : source_names_in(ddl)) {
    table.name = name;
    for (const Destination& destination : destinations_of(router.settings(), table)) add(&destination);
  }
  return names;
}

bool leads_to(const Route& route, const std::set<TableName>& tables) {
  const TableName& name = route.table->name;
  return tables.contains(name) || tables.contains({"", to_lower(name.table)}) ||
         (route.exception && leads_to(*route.exception, tables));
}

}  // namespace

void forget_outdated_routes(Router& router, Target& target, const Ddl& ddl) {
  if (ddl.is_cascade()) return;
  if (!router.has_any_routes()) return;
  if (ddl.object_type == "SCHEMA") return router.forget_all();
  std::set<TableName> reached;
  for (const TableName& name : target_names_in(router, ddl)) {
    auto some = target.tables().tables_reached_by(ddl.is_of_table() ? "TABLE" : ddl.object_type, name);
    if (!some) return router.forget_all();
    reached.merge(*some);
  }
  const std::set<TableName> sources = source_names_in(ddl);
  const auto is_named = [&](const TableName& name) { return sources.contains(name); };
  router.forget_if([&](const TableDefinition& source, const std::vector<Route>& routes) {
    return source.source_id == ddl.table.source_id || is_named(source.name) ||
           std::ranges::any_of(source.ancestors, is_named) ||
           std::ranges::any_of(routes, [&](const Route& route) { return leads_to(route, reached); });
  });
}

}  // namespace redogate::replicat
