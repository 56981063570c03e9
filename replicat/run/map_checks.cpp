#include "replicat/run/map_checks.h"

#include <fmt/core.h>

#include "common/daemon/log.h"

namespace redogate::replicat {

void check_map_targets(const ReplicatSettings& settings, Target& target) {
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
      throw Error{Code::kTargetTableMissing,
                  fmt::format("{}: target {} does not exist in {}", rule.place,
                              table_is_known ? "table " + to_string(name) : "schema " + display_name(name.schema),
                              target.description()),
                  "Create it, or mend the MAP, and start the replicat again."};
    }
    if (presence == Target::Presence::kWithoutKey) {
      log_warning(Code::kMapWarning,
                  fmt::format("{}: target table {} has no key, so updates and deletes may be slow, and "
                              "duplicate rows go unnoticed",
                              rule.place, to_string(name)));
    }
  }
}

}  // namespace redogate::replicat
