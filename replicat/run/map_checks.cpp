#include "replicat/run/map_checks.h"

#include <fmt/core.h>

#include "common/daemon/log.h"
#include "replicat/apply/binding.h"
#include "replicat/apply/router.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kMostTablesChecked = 200;  // Of those that wildcards map: each takes a few queries.

void check_fit(const TableDefinition& table, const Destination& destination, bool must_fit, Target& target,
               const Router& router) {
  try {
    // The rows of a partition that the target lacks may go to its parent.
    const bool is_bound_later = table.ancestors.empty()
                                    ? target.look_for(destination.name) == Target::Presence::kToBeCreated
                                    : !target.has_table(destination.name);
    if (is_bound_later) router.mapper_for(table, destination);
    if (!is_bound_later) router.route_to(table, destination);
  } catch (const Error& error) {
    if (!is_unfit_table(error) || error.code() == Code::kParameter) throw;
    if (must_fit) throw Error{Code::kParameter, fmt::format("{}: {}", destination.rule->place, error.what()), ""};
    log_warning(error.code(), fmt::format("{}: a change to {} may stop the replicat: {}", destination.rule->place,
                                          to_string(table.name), error.what()));
  }
}

}  // namespace

void check_map_columns(const ReplicatSettings& settings, const std::vector<TableDefinition>& tables, bool has_backlog,
                       Target& target, const Environment& environment) {
  const CollisionSwitches switches;
  Statistics unused;
  const Router router{settings, switches, target, unused, environment};
  std::set<const MapRule*> used;
  std::size_t by_wildcard = 0;
  for (const TableDefinition& table : tables) {
    for (const Destination& destination : destinations_of(settings, table)) {
      used.insert(destination.rule);
      const bool named = !destination.rule->source.has_wildcard();
      if (named || ++by_wildcard <= kMostTablesChecked)
        check_fit(table, destination, named && !has_backlog, target, router);
    }
  }
  for (const MapRule& rule : settings.maps) {
    if (used.contains(&rule)) continue;
    log_warning(Code::kMapWarning, fmt::format("{}: MAP {} matches no table that the extract captures at present",
                                               rule.place, rule.source.text()));
  }
}

void check_map_targets(const ReplicatSettings& settings, bool expects_ddl, Target& target) {
  for (const MapRule& rule : settings.maps) {
    const TableName source = rule.source.fill_in({});
    const bool schema_is_known =
        !rule.source.schema.has_wildcard() || (!rule.target.schema.empty() && !rule.target.schema.has('*'));
    const bool table_is_known = !rule.source.table.has_wildcard() || !rule.target.table.has('*');
    if (!schema_is_known || (!rule.source.has_wildcard() && any_matches(settings.excluded, source))) continue;
    TableName name = rule.target.fill_in(source);
    if (!table_is_known) name.table.clear();
    const Target::Presence presence = target.look_for(name);
    if (presence == Target::Presence::kMissing) {
      const std::string missing = fmt::format(
          "{}: target {} does not exist in {}", rule.place,
          table_is_known ? "table " + to_string(name) : "schema " + display_name(name.schema), target.description());
      if (!expects_ddl) {
        throw Error{Code::kParameter, missing,
                    "Create it, as INSTANTIATE does, or mend the MAP, and start the replicat again. If DDL is to "
                    "create it, add DDL INCLUDE "
                    "MAPPED."};
      }
      log_warning(Code::kMapWarning, missing + ", unless DDL creates it");
    }
    if (presence == Target::Presence::kWithoutKey && !rule.toggles.converts()) {
      log_warning(Code::kMapWarning,
                  fmt::format("{}: target table {} has no key, so updates and deletes may be slow, and "
                              "duplicate rows go unnoticed",
                              rule.place, to_string(name)));
    }
  }
}

}  // namespace redogate::replicat
