// Resolves MAP statements for each table definition that the trail brings, when it is first met.
#pragma once

#include <set>
#include <unordered_map>

#include <functional>
#include "common/change/snapshot.h"
#include "common/daemon/statistics.h"
#include "common/mapping/row_mapper.h"
#include "replicat/apply/conflicts.h"

namespace redogate::replicat {

struct Route {
  const MapRule* rule;
  std::unique_ptr<TargetTable> table;
  Toggles toggles;
  Counts* committed;
  std::size_t ancestor;           // Which of a partition's ancestors the MAP names, from 1; 0 for the table itself.
  const TableDefinition* source;  // As the trail has it. The table's own source is what the mapper makes of that.
  std::unique_ptr<RowMapper> mapper;
  std::unique_ptr<ConflictResolver> conflicts{};
  std::unique_ptr<Route> exception{};
  bool is_exception = false;
  const Snapshot* loaded_with = nullptr;  // By SPECIALRUN.
  Counts uncommitted{};
  bool has_uncommitted = false;
  bool is_on_record = false;  // As a feeder of its table.
  bool has_skipped_update = false;
  bool lends_values = false;          // A MAP may take an unchanged large value from its table.
  std::optional<Csn> truncated_at{};  // Last, for a retry. Nothing until it has been looked up.
  // The table bound with no key, once a key has matched several rows.
  std::unique_ptr<TableDefinition> keyless_source{};
  std::unique_ptr<TargetTable> keyless_table{};
  bool has_early_update = false;  // See OriginGuard::note_early_update.
  // Who else feeds its table, in words: with another share of the same source table, and with another table.
  std::string other_share{};
  std::string other_table{};
  Instant others_expire{};
  std::uint64_t last_addition = 0;  // To the origins of a commit.

  bool is_feed() const { return rule->rows.feed.is_set(); }
  bool is_change_table() const { return is_feed() && !rule->rows.feed.is_log(); }
};

inline const TableName& mapped_name(const TableDefinition& source, std::size_t ancestor) {
  return ancestor == 0 ? source.name : source.ancestors[ancestor - 1];
}

struct Destination {
  const MapRule* rule;
  TableName name;
  std::size_t ancestor;
};

// In the order of the MAP statements, the nearest first. A partition or child that none matches goes where the nearest
// table above it does. One that only a wildcard matches also goes through the MAP statements of the tables above.
std::vector<Destination> destinations_of(const ReplicatSettings& settings, const TableDefinition& source,
                                         std::size_t first_ancestor = 0);
std::vector<Destination> change_tables_of(const ReplicatSettings& settings, const TableDefinition& source);

// What SEND has said about HANDLECOLLISIONS since the start. The last that matches a table wins over its MAP.
struct CollisionSwitch {
  std::optional<TablePattern> tables;  // Source or target; nothing for all.
  bool on;
};
using CollisionSwitches = std::vector<CollisionSwitch>;

// What SPECIALRUN has loaded, by the source's id and the target's name.
using SpecialLoads = std::map<std::pair<std::uint32_t, std::string>, Snapshot>;

class Router {
 public:
  Router(const ReplicatSettings& settings, const CollisionSwitches& switches, Target& target, Statistics& statistics,
         Environment environment, SpecialLoads special_loads = {})
      : settings_{settings},
        switches_{switches},
        target_{target},
        statistics_{statistics},
        environment_{std::move(environment)},
        special_loads_{std::move(special_loads)} {}

  // Both throw if the rules do not fit the tables. The first gives null if the MAP has none.
  std::unique_ptr<RowMapper> mapper_for(const TableDefinition& source, const Destination& destination) const;
  Route route_to(const TableDefinition& source, const Destination& destination) const;
  Route route_to_log(const Route& base, const Destination& destination) const;

  bool has_routes(const TablePointer& source) { return source.get() == latest_source_ || select(source); }
  bool has_change_table_routes(const TablePointer& source) const {
    return change_table_entries_.contains(source.get());
  }
  // In the order of the MAP statements; none if the table is not mapped. Throws if the target is not fit for it.
  std::vector<Route>& routes(const TablePointer& source) {
    return source.get() == latest_source_ ? *latest_routes_ : look_up(source);
  }
  std::vector<Route>& change_table_routes(const TablePointer& source);  // Its other tables may not exist yet.
  // As destinations_of(), but a partition that the target lacks goes to the nearest table above it that is there.
  std::vector<Destination> reachable_destinations(const TableDefinition& source) const;
  // Whether the target has the table, and not as a partition with other bounds than the source's.
  bool has_counterpart(const TableDefinition& source, std::size_t ancestor, const TableName& name) const;
  // By the MAP that names it, `preferred` first; else by one for its schema; else it keeps its name.
  TableName target_name(const ObjectName& object, const MapRule* preferred) const;
  // Whether the MAP statements let other tables than `source` go to the table that `rule` sends it to.
  bool may_share_target(const MapRule& rule, const TableName& source) const;
  // The same in words, but for the tables in `along`.
  std::vector<std::string> other_sources(const MapRule& rule, const TableName& source,
                                         const std::set<TableName>& along) const;
  const MapRule* rule_for_schema(const std::string& schema) const;
  const ReplicatSettings& settings() const { return settings_; }
  Toggles toggles_for(const MapRule& rule, const TableName& source) const;
  const Environment& environment() const { return environment_; }

  void add_special_loads(const SpecialLoads& loads);  // Of an upgraded source.

  // Forgets definitions that DDL has outdated. No change may be waiting.
  bool has_many_unswept() const { return entries_.size() > 2 * size_after_sweep_ + 64; }
  void forget_unused();
  void forget_all();
  void forget_if(const std::function<bool(const TableDefinition&, const std::vector<Route>&)>& is_outdated);
  bool has_any_routes() const { return !entries_.empty() || !change_table_entries_.empty(); }
  void detect_conflicts() { detects_conflicts_ = true; }  // In the routes to come, wherever the log has old rows.
  void refresh_toggles();                                 // After the switches have changed.

 private:
  struct Entry {
    TablePointer source;
    std::vector<Route> routes;
  };

  bool select(const TablePointer& source);  // Makes it the latest, if it has been resolved.
  std::vector<Route>& look_up(const TablePointer& source);
  std::vector<Route> resolve(const TableDefinition& source, std::vector<Destination> destinations);
  std::vector<Destination> destinations_of_child(const TableDefinition& source) const;
  void report(const Route& route);

  const ReplicatSettings& settings_;
  const CollisionSwitches& switches_;
  Target& target_;
  Statistics& statistics_;
  Environment environment_;
  SpecialLoads special_loads_;
  bool detects_conflicts_ = false;
  std::unordered_map<const TableDefinition*, Entry> entries_;
  std::unordered_map<const TableDefinition*, Entry> change_table_entries_;
  std::size_t size_after_sweep_ = 0;
  const TableDefinition* latest_source_ = nullptr;
  std::vector<Route>* latest_routes_ = nullptr;
  std::set<std::string> said_;
};

}  // namespace redogate::replicat
