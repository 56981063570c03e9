#include "replicat/run/map_checks.h"

#include <fmt/core.h>

#include "common/daemon/log.h"
#include "replicat/apply/router.h"
#include "replicat/apply/table_creation.h"
#include "replicat/feeds/feed_tables.h"
#include "replicat/targets/interface/binding.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kMostTablesChecked = 200;  // Of those that wildcards map: each takes a few queries.

void check_fit(const TableDefinition& table, const Destination& destination, bool must_fit, Target& target,
               const Router& router) {
  try {
    // The rows of a partition that the target lacks may go to its parent.
    const bool is_bound_later = !table.is_partition()
                                    ? target.tables().look_for(destination.name) == Presence::kToBeCreated
                                    : !target.tables().has_table(destination.name);
    // Feeds are made now, so that subscribers and views need not wait for a change.
    const MapRule& rule = *destination.rule;
    const bool has_feed = rule.rows.feed.is_set() ||
                          (!rule.logs.empty() && target.tables().look_for(destination.name) != Presence::kMissing);
    if (is_bound_later && !has_feed) {
      router.mapper_for(table, destination);
      return;
    }
    create_tables(router, target, table, destination);
    const Route route = router.route_to(table, destination);
    if (!rule.logs.empty()) router.route_to_log(route, destination);
  } catch (const Error& error) {
    if (!is_unfit_table(error) || error.code() == Code::kParameter || error.code() == Code::kFeed) throw;
    if (must_fit) throw Error{Code::kParameter, fmt::format("{}: {}", destination.rule->place, error.what()), ""};
    log_warning(error.code(), fmt::format("{}: a change to {} may stop the replicat: {}", destination.rule->place,
                                          to_string(table.name), error.what()));
  }
}

// A MAP that names the feed outright may fill it from another table than its first.
bool is_filled(const ReplicatSettings& settings, const TableName& feed, const TableName& source, bool is_log) {
  const auto fills = [&](const MapRule& rule) {
    const TableName name = is_log ? log_name_of(rule.target.fill_in(source)) : rule.target.fill_in(source);
    return is_log == !rule.logs.empty() && name.table == feed.table &&
           (feed.schema.empty() || name.schema == feed.schema) &&
           (rule.source.matches(source) ? !any_matches(settings.excluded, source) : !rule.target.has_wildcard());
  };
  return std::ranges::any_of(is_log ? settings.maps : settings.change_tables, fills);
}

}  // namespace

void check_map_columns(const ReplicatSettings& settings, const std::vector<TableDefinition>& tables, bool may_differ,
                       Target& target, const Environment& environment) {
  const CollisionSwitches switches;
  Statistics unused;
  const Router router{settings, switches, target, unused, environment};
  std::set<const MapRule*> used;
  std::size_t by_wildcard = 0;
  for (const TableDefinition& table : tables) {
    std::vector<Destination> destinations =
        table.inherits() ? router.reachable_destinations(table) : destinations_of(settings, table);
    std::ranges::copy(change_tables_of(settings, table), std::back_inserter(destinations));
    for (const Destination& destination : destinations) {
      used.insert(destination.rule);
      const bool named = !destination.rule->source.has_wildcard();
      if (named || ++by_wildcard <= kMostTablesChecked)
        check_fit(table, destination, named && !may_differ, target, router);
    }
  }
  const auto warn_unless_used = [&](const MapRule& rule) {
    // Another MAP may have taken all its tables.
    const auto is_matched = [&](const TableName& name) {
      return rule.source.matches(name) && !any_matches(settings.excluded, name);
    };
    const auto matches = [&](const TableDefinition& table) {
      return is_matched(table.name) || std::ranges::any_of(table.ancestors, is_matched);
    };
    if (used.contains(&rule) || std::ranges::any_of(tables, matches)) return;
    log_warning(Code::kMapWarning, fmt::format("{}: MAP {} matches no table that the extract captures at present",
                                               rule.place, rule.source.text()));
  };
  std::ranges::for_each(settings.maps, warn_unless_used);
  std::ranges::for_each(settings.change_tables, warn_unless_used);
}

void check_map_targets(const ReplicatSettings& settings, bool expects_ddl, Target& target) {
  check_feeds_are_filled(target, std::bind_front(is_filled, std::cref(settings)));
  for (const MapRule& rule : settings.maps) {
    const TableName source = rule.source.fill_in({});
    const bool schema_is_known =
        !rule.source.schema.has_wildcard() || (!rule.target.schema.empty() && !rule.target.schema.has('*'));
    const bool table_is_known = !rule.source.table.has_wildcard() || !rule.target.table.has('*');
    if (!schema_is_known || (!rule.source.has_wildcard() && any_matches(settings.excluded, source))) continue;
    TableName name = rule.target.fill_in(source);
    if (!table_is_known) name.table.clear();
    const Presence presence = target.tables().look_for(name);
    if (presence == Presence::kMissing) {
      const std::string missing = fmt::format(
          "{}: target {} does not exist in {}", rule.place,
          table_is_known ? "table " + to_string(name) : "schema " + display_name(name.schema), target.description());
      if (!expects_ddl) {
        throw Error{
            Code::kParameter, missing,
            "Create it, as INSTANTIATE does, or correct the MAP's TARGET, and start the replicat again. If DDL is to "
            "create it, add DDL INCLUDE "
            "MAPPED."};
      }
      log_warning(Code::kMapWarning, missing + ", unless DDL creates it");
    }
    if (presence == Presence::kWithoutKey && !rule.toggles.converts()) {
      log_warning(Code::kMapWarning,
                  fmt::format("{}: target table {} has no key, so updates and deletes may be slow, and "
                              "duplicate rows go unnoticed",
                              rule.place, to_string(name)));
    }
  }
}

}  // namespace redogate::replicat
