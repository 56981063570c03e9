#include "admin/migration/sides.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/trail/reader.h"

namespace redogate::admin {
namespace {

ReplicatSettings without_feeds(ReplicatSettings settings) {
  settings.change_tables.clear();
  for (MapRule& rule : settings.maps) rule.logs.clear();
  return settings;
}

}  // namespace

Sides::Sides(const Pairing& of_pair, extract::SourceSnapshot& snapshot, const ComparisonOptions& asked)
    : pair{of_pair},
      source{snapshot},
      options{asked},
      target{pair.open_target()},
      settings{without_feeds(pair.of_replicat.replicat)},
      loads{replicat::Loads::read(*target, pair.key())},
      router{settings,
             switches,
             *target,
             unused,
             pair.environment(source),
             replicat::read_special_loads(
                 *target, trail::read_identity(pair.home.files(), pair.trail).value_or(trail::Identity{}))},
      notebook{*target},
      origins{*target, notebook, router},
      reader{source.open_reader()} {
  const Environment& present = source.environment();
  if (present.system_id != router.environment().system_id)
    router.add_special_loads(replicat::read_special_loads(*target, {0, present.system_id, present.database}));
  origins.begin({.csn = {}, .commit_time = wall_clock()});
}

bool Sides::is_excluded(const TableDefinition& table) const {
  return !options.excluded.empty() && is_named(options.excluded, table);
}

std::vector<replicat::Destination> Sides::destinations_of(TableDefinition table) const {
  const TableSelection& selection = pair.of_extract.extract.tables;
  const TableRule* rule = extract::rule_in_trail(selection, pair.trail_number, table);
  if (rule == nullptr || any_matches(selection.excluded, table.name)) return {};
  const auto rename = [&](TableName& name) {
    if (!rule->target.table.empty() && rule->pattern.matches(name)) name = rule->target.fill_in(name);
  };
  rename(table.name);
  std::ranges::for_each(table.ancestors, rename);
  return replicat::destinations_of(settings, table);
}

TableName Sides::target_name(const TableName& table) const {
  const std::vector<replicat::Destination> found = destinations_of({.name = table, .columns = {}});
  return found.empty() ? router.target_name({ObjectName::Kind::kTable, table}, nullptr) : found.front().name;
}

bool looks_two_way(const Pairing& pair) {
  const ExtractSettings& capture = pair.of_extract.extract;
  return !capture.excluded_tags.empty() || !capture.filter_tables.empty() ||
         std::ranges::any_of(capture.tables.included, [](const TableRule& rule) { return !rule.toggles.replicates; }) ||
         std::ranges::any_of(pair.of_replicat.replicat.maps,
                             [](const MapRule& rule) { return !rule.conflicts.empty(); });
}

std::optional<std::string> obstacle_to(const std::function<void()>& work) {
  constexpr std::array kOfWholeCommand{Code::kConnectionLost, Code::kDiskFull, Code::kCommand};
  try {
    work();
    return std::nullopt;
  } catch (const replicat::Refusal& refusal) {
    return refusal.sqlstate() == "40001" ? "the replicat kept changing what was to be repaired" : refusal.what();
  } catch (const Error& error) {
    if (std::ranges::count(kOfWholeCommand, error.code()) != 0) throw;
    return error.what();
  }
}

}  // namespace redogate::admin
