#include "replicat/apply/router.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/daemon/log.h"

namespace redogate::replicat {

std::vector<Route>& Router::look_up(const TablePointer& source) {
  auto found = entries_.find(source.get());
  if (found == entries_.end()) found = entries_.emplace(source.get(), Entry{source, resolve(*source)}).first;
  latest_source_ = source.get();
  return *(latest_routes_ = &found->second.routes);
}

std::vector<Route> Router::resolve(const TableDefinition& source) {
  std::vector<Route> routes;
  std::set<TableName> targets;
  for (const MapRule& rule : settings_.maps) {
    if (!rule.source.matches(source.name) || any_matches(settings_.excluded, source.name)) continue;
    const TableName name = rule.target.fill_in(source.name);
    if (!targets.insert(name).second && !settings_.allow_duplicate_maps) {
      log_warning(Code::kMapWarning, fmt::format("MAP {} sends {} to {} a second time; the first MAP wins",
                                                 rule.source.text(), to_string(source.name), to_string(name)));
      continue;
    }
    auto table = target_.bind(source, name);
    Counts& counts = statistics_.counts_of({source.name, table->name});
    report(routes.emplace_back(Route{&rule, std::move(table), toggles_for(rule, source.name), &counts}));
  }
  if (const std::string text = fmt::format("table {} has no MAP, so its changes are skipped", to_string(source.name));
      routes.empty() && said_.insert(text).second) {
    log_info(Code::kTableSkipped, text);
  }
  return routes;
}

Toggles Router::toggles_for(const MapRule& rule, const TableName& source) const {
  Toggles toggles = rule.toggles;
  for (const auto& [tables, on] : switches_) {
    if (!tables || tables->matches(source) || tables->matches(rule.target.fill_in(source)))
      toggles.handle_collisions = on;
  }
  return toggles;
}

void Router::refresh_toggles() {
  for (auto& [key, entry] : entries_) {
    for (Route& route : entry.routes) route.toggles = toggles_for(*route.rule, entry.source->name);
  }
}

void Router::report(const Route& route) {
  const TargetTable& table = *route.table;
  std::vector<std::string> names;
  for (const std::size_t column : table.key) names.push_back(display_name(table.source->columns[column].name));
  const std::string key = join(names, ", ");
  const std::string text = fmt::format("mapped {} to {}, {}{}", to_string(table.source->name), to_string(table.name),
                                       names.empty() ? "with no key" : "key (" + key + ")",
                                       route.toggles.handle_collisions ? ", HANDLECOLLISIONS" : "");
  if (!said_.insert(text).second) return;
  log_info(Code::kTableMapped, text);
  if (table.key.empty() || table.key_is_unique) return;
  log_warning(
      Code::kMapWarning,
      fmt::format("target table {} has no unique index on ({}), so duplicate rows go unnoticed, and updates and "
                  "deletes may be slow. Next step: add a primary key on those columns.",
                  to_string(table.name), key));
}

void Router::forget_all() {
  entries_.clear();
  latest_source_ = nullptr;
}

void Router::forget_unused() {
  if (entries_.size() <= 2 * size_after_sweep_ + 64) return;
  std::erase_if(entries_, [](const auto& entry) { return entry.second.source.use_count() == 1; });
  size_after_sweep_ = entries_.size();
  latest_source_ = nullptr;
}

}  // namespace redogate::replicat
