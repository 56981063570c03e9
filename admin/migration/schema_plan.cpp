#include "admin/migration/schema_plan.h"

#include <algorithm>

#include <fmt/core.h>
#include "admin/migration/load_session.h"
#include "common/postgres/schema/definition_choice.h"
#include "common/postgres/schema/definition_order.h"

namespace redogate::admin {
namespace {

std::vector<Ddl> definitions_of(extract::SourceSnapshot& source) {
  try {
    return source.definitions();
  } catch (const Error& error) {
    if (error.code() == Code::kLoad) throw SourceAltered{error};
    throw;
  }
}

using postgres::Standing;
using replicat::Destination;
using replicat::destinations_of;

bool is_table_creation(const Ddl& ddl) {
  return ddl.effect == DdlEffect::kCreateTable || ddl.effect == DdlEffect::kCreateParent;
}

bool has_more_than_columns(const Definition& table) {
  const Access& access = table.access.value();
  return !table.properties.empty() ||
         std::ranges::any_of(access.grants, [&](const Grant& grant) { return grant.grantee != access.owner; });
}

bool is_key_of(const Definition& part, const TableDefinition& table) {
  std::vector<std::int32_t> key;
  for (const ColumnDefinition& column : table.columns) {
    if (column.key) key.push_back(column.number);
  }
  return part.kind == "CONSTRAINT" && part.phase == DdlPhase::kAfterRows &&
         std::ranges::equal(part.needed_columns, key, {}, &ObjectAddress::column);
}

class SchemaPlanner {
 public:
  SchemaPlanner(const LoadPlan& loads, const replicat::Router& router, bool takes_definitions, SchemaPlan& plan)
      : loads_{loads}, router_{router}, takes_definitions_{takes_definitions}, plan_{plan} {}

  void run(extract::SourceSnapshot& source) {
    loads_.for_each_load([&](const TableLoad& load) { note_load(load); });
    if (created_.empty() && !(loads_.is_whole && takes_definitions_)) return;
    if (!source.environment().is_postgres()) return plan_translation(source.schema());
    for (const extract::SourceTable& table : source.tables()) with_rows_.insert(table.definition->source_id);
    std::vector<Ddl> records = definitions_of(source);
    for (const Ddl& ddl : records) note_object(ddl);
    for (const Ddl& ddl : records) guard_existing_tables_of_other_shape(ddl);
    postgres::choose_definitions(records, [&](const Ddl& ddl) { return standing_of(ddl); });
    if (!by_statements_.empty()) gather_statements(source.schema());
    add_in_order(std::move(records));
    add_statements();
  }

 private:
  // Another kind of server has no definitions to give, only statements for its tables.
  void plan_translation(const std::vector<Ddl>& records) {
    for (const auto& [id, table] : tables_) {
      for (const Destination& destination : table.faithful) {
        if (created_.contains(destination.name)) by_statements_.insert(destination.name);
      }
    }
    gather_statements(records);
    add_statements();
    for (Ddl ddl : records) {
      if (ddl.omitted.empty() || (ddl.is_of_table() ? !tables_.contains(ddl.table.source_id) : !loads_.is_whole))
        continue;
      ddl.definition =
          std::make_shared<const Definition>(Definition{.kind = ddl.object_type, .name = {.name = ddl.object}});
      plan_.left_out.push_back(std::move(ddl));
    }
  }

  void add_statements() {
    for (auto& [name, creation] : creations_) plan_.steps.push_back(std::move(creation));
    loads_.for_each_load([&](const TableLoad& load) { add_plain_table(load); });
    std::ranges::move(other_statements_, std::back_inserter(plan_.steps));
  }

  // A table of the source.
  struct Table {
    const TableLoad* load = nullptr;
    std::vector<Destination> faithful{};  // They are to be like the source's.
    bool is_loaded = false;               // It, or a partition of it.
    bool is_created = false;
    bool is_reshaped = false;
    bool lacks_columns = false;
  };

  void note_load(const TableLoad& load) {
    created_.insert(load.created.begin(), load.created.end());
    Table& table = tables_[load.in_trail->source_id];
    table.load = &load;
    table.is_loaded = true;
    table.is_created = !load.created.empty();
    for (const Destination& destination : load.destinations) {
      if (is_copied_faithfully(load, destination, router_)) table.faithful.push_back(destination);
    }
    table.is_reshaped = table.faithful.size() < load.destinations.size();
    if (takes_definitions_ && table.is_created) check_partition_is_mapped(load);
    if (load.in_trail->inherits()) return;
    for (const std::uint32_t id : load.source->ancestors) {
      Table& above = tables_[id];
      above.is_reshaped = (above.is_reshaped || !above.is_loaded) && table.faithful.empty();
      above.is_created |= table.is_created;
      above.is_loaded = true;
    }
  }

  // Its parent would be created as a plain table, with none of its constraints, which a wildcard cannot mean.
  void check_partition_is_mapped(const TableLoad& load) const {
    const TableName& name = load.in_trail->name;
    for (const Destination& destination : load.destinations) {
      const MapRule& rule = *destination.rule;
      if (destination.ancestor == 0 || !rule.source.table.has_wildcard() || rule.source.schema.matches(name.schema))
        continue;
      throw mistake(
          fmt::format("no MAP names {}, which is a partition or child of {}", to_string(name),
                      to_string(load.in_trail->ancestors.front())),
          fmt::format("Add MAP {0}.*, TARGET {0}.*; to the replicat. Or create the parent on the target yourself.",
                      display_name(name.schema)));
    }
  }

  // A partitioned table, or a view, has no load to say where it goes.
  void note_object(const Ddl& ddl) {
    const Definition& definition = *ddl.definition;
    if (definition.kind == "SCHEMA") schemas_[definition.address] = ddl.object.schema;
    if (definition.name.kind != ObjectName::Kind::kTable || !ddl.is_of_table()) return;
    Table& table = tables_[definition.address.id];
    if (table.load == nullptr && !table.is_reshaped) {
      for (const Destination& destination : destinations_of(router_.settings(), ddl.table)) {
        const MapRule& rule = *destination.rule;
        const bool is_as_it_is = !rule.rows.column_map && !rule.toggles.converts() && !rule.rows.feed.is_set() &&
                                 !router_.may_share_target(rule, ddl.table.name);
        if (destination.ancestor == 0 && (is_as_it_is || table.is_loaded)) table.faithful.push_back(destination);
      }
    }
    table.lacks_columns = definition.kind == "TABLE" && !definition.omitted.empty();
    if (definition.kind != "TABLE" || (takes_definitions_ && !table.lacks_columns)) return;
    for (const Destination& destination : std::exchange(table.faithful, {})) {
      if (created_.contains(destination.name)) by_statements_.insert(destination.name);
    }
  }

  bool maps_whole_schema(const Definition& definition) const {
    TableName any{definition.name.name.schema, ""};  // Only a lone * matches an empty name.
    for (const ObjectAddress& need : definition.needs) {
      if (definition.kind == "EXTENSION" && schemas_.contains(need)) any.schema = schemas_.at(need);
    }
    return !any_matches(router_.settings().excluded, any) &&
           std::ranges::any_of(router_.settings().maps, [&](const MapRule& rule) {
             return rule.source.matches(any) && !rule.rows.feed.is_set();
           });
  }

  Standing standing_of_table(const Ddl& ddl) const {
    const Table& table = tables_.at(ddl.table.source_id);
    if (!table.is_loaded) {
      if (destinations_of(router_.settings(), ddl.table).empty()) return Standing::kLeftOut;
      if (!loads_.is_whole) return Standing::kThere;
      return table.faithful.empty() || with_rows_.contains(ddl.table.source_id) ? Standing::kLeftOut
                                                                                : Standing::kWanted;
    }
    if (!table.faithful.empty()) {
      const auto is_created = [&](const Destination& destination) { return created_.contains(destination.name); };
      return loads_.is_whole || std::ranges::any_of(table.faithful, is_created) ? Standing::kWanted : Standing::kThere;
    }
    if (table.load == nullptr && destinations_of(router_.settings(), ddl.table).empty()) return Standing::kLeftOut;
    return table.is_created ? Standing::kReshaped : Standing::kThere;
  }

  Standing standing_of(const Ddl& ddl) const {
    const Definition& definition = *ddl.definition;
    if (definition.kind == "TABLE") return ddl.is_of_table() ? standing_of_table(ddl) : Standing::kLeftOut;
    const bool is_relation = definition.name.kind == ObjectName::Kind::kTable;
    if (is_relation && any_matches(router_.settings().excluded, ddl.object)) return Standing::kLeftOut;
    if (ddl.needed || !loads_.is_whole || definition.table.id != 0) return Standing::kIfNeeded;
    const bool is_mapped = is_relation                     ? !tables_.at(definition.address.id).faithful.empty()
                           : definition.kind == "SEQUENCE" ? router_.rule_for_schema(ddl.object.schema) != nullptr
                                                           : maps_whole_schema(definition);
    return is_mapped ? Standing::kWanted : Standing::kIfNeeded;
  }

  void gather_statements(const std::vector<Ddl>& all) {
    for (const Ddl& ddl : all) {
      if (!ddl.is_of_table() || !ddl.omitted.empty()) continue;
      for (const Destination& destination : destinations_of(router_.settings(), ddl.table)) {
        if (destination.ancestor != 0 || !by_statements_.contains(destination.name)) continue;
        SchemaStep step{ddl, destination};
        step.ddl.optional = ddl.phase == DdlPhase::kAfterAllTables;
        if (is_table_creation(ddl)) {
          creations_.emplace(ddl.table.source_id, std::move(step));
        } else {
          other_statements_.push_back(std::move(step));
        }
      }
    }
  }

  void add_plain_table(const TableLoad& load) {
    if (load.created.empty() || !with_plain_table_.insert(&load).second) return;
    plan_.steps.push_back({.ddl = {}, .plain_table = &load});
  }

  // Its policies are left out, so row security shows nothing.
  void add_table_of_other_shape(const Ddl& ddl) {
    const Table& table = tables_.at(ddl.table.source_id);
    while (auto creation = creations_.extract(ddl.table.source_id)) plan_.steps.push_back(std::move(creation.mapped()));
    if (table.load != nullptr) add_plain_table(*table.load);
    Definition guarded = *ddl.definition;
    std::erase_if(guarded.properties, [](const Property& property) { return property.key != kRowSecurity; });
    if (table.faithful.empty() && (takes_definitions_ || has_more_than_columns(*ddl.definition)))
      leave_out(ddl, "its owner, privileges, options and comments");
    if (guarded.properties.empty() || table.load == nullptr) return;
    if (!takes_definitions_) return leave_out(ddl, "its row security");
    guarded.access.reset();
    guarded.only_completes = true;
    for (const Destination& destination : table.load->destinations) {
      if (!created_.contains(destination.name) ||
          std::ranges::count(table.faithful, destination.name, &Destination::name) != 0)
        continue;
      plan_.steps.push_back({ddl, destination});
      plan_.steps.back().ddl.definition = std::make_shared<const Definition>(guarded);
      plan_.steps.back().ddl.condition = DdlCondition::kIfPresent;
    }
  }

  void guard_existing_tables_of_other_shape(const Ddl& ddl) {
    if (!takes_definitions_ || ddl.definition->kind != "TABLE" || !ddl.is_of_table()) return;
    const Table& table = tables_.at(ddl.table.source_id);
    Definition guarded = *ddl.definition;
    std::erase_if(guarded.properties, [](const Property& property) { return property.key != kRowSecurity; });
    if (guarded.properties.empty() || table.load == nullptr) return;
    guarded.access.reset();
    guarded.only_completes = true;
    for (const Destination& destination : table.load->destinations) {
      if (created_.contains(destination.name) ||
          std::ranges::count(table.faithful, destination.name, &Destination::name) != 0)
        continue;
      SchemaStep step{.ddl = ddl, .destination = destination, .only_guards = true};
      step.ddl.definition = std::make_shared<const Definition>(guarded);
      step.ddl.condition = DdlCondition::kIfPresent;
      step.ddl.omitted.clear();
      plan_.steps.push_back(std::move(step));
    }
  }

  // A table of any shape has its key.
  void leave_out(Ddl ddl, const std::string& why) {
    const auto table = tables_.find(ddl.table.source_id);
    const TableLoad* load = table == tables_.end() || !table->second.faithful.empty() ? nullptr : table->second.load;
    if (load != nullptr && is_key_of(*ddl.definition, *load->in_trail)) return;
    if (ddl.omitted.empty()) ddl.omitted = why;
    plan_.left_out.push_back(std::move(ddl));
  }

  void add_in_order(std::vector<Ddl> records) {
    std::vector<Definition> definitions;
    std::map<ObjectAddress, Ddl> by_address;
    for (Ddl& ddl : records) {
      const Definition& definition = *ddl.definition;
      const bool is_reshaped = definition.kind == "TABLE" && standing_of(ddl) == Standing::kReshaped;
      if (!is_reshaped && (!takes_definitions_ || !ddl.omitted.empty())) {
        if (!takes_definitions_) ddl.omitted.clear();
        if (definition.kind != "SCHEMA") leave_out(ddl, "the target has no equivalent");
        continue;
      }
      if (definition.access && definition.name.kind != ObjectName::Kind::kOther)
        owners_[definition.name.id] = definition.access->owner;
      definitions.push_back(definition);
      ddl.definition.reset();
      by_address.emplace(definitions.back().address, std::move(ddl));
    }
    postgres::sort_by_needs(definitions);
    for (Definition& definition : definitions) {
      Ddl& ddl = by_address.at(definition.address);
      add(std::move(ddl), std::move(definition));
    }
  }

  void add(Ddl ddl, Definition definition) {
    const auto table = ddl.is_of_table() ? tables_.find(ddl.table.source_id) : tables_.end();
    const std::vector<Destination> destinations =
        table == tables_.end() ? std::vector<Destination>{} : table->second.faithful;
    if (definition.is_stand_in) stood_in_.insert(definition.address);
    if (definition.kind == "TABLE" && (destinations.empty() || table->second.is_reshaped)) {
      Ddl reshaped = ddl;
      reshaped.definition = std::make_shared<const Definition>(definition);
      add_table_of_other_shape(reshaped);
      if (destinations.empty()) return;
    }
    ddl.phase = definition.phase;
    ddl.statement = definition.create;
    ddl.owner = definition.access ? definition.access->owner : owners_[definition.table.id];
    if (destinations.empty()) add_step(ddl, definition, std::nullopt);
    for (const Destination& destination : destinations) add_step(ddl, definition, destination);
  }

  // What the target had is only completed, as far as the role may. So is schema public, which every database has, but
  // that loses what the source's lacks.
  void add_step(Ddl ddl, Definition definition, const std::optional<Destination>& destination) {
    const bool is_of_loaded = destination && tables_.at(ddl.table.source_id).is_loaded;
    const bool is_of_existing = is_of_loaded && !created_.contains(destination->name);
    const bool is_public = definition.kind == "SCHEMA" && ddl.object.schema == "public";
    const bool replaces_stand_in = stood_in_.contains(definition.address) && !definition.is_stand_in;
    if (ddl.needed && definition.table.id == 0 && !replaces_stand_in) ddl.condition = DdlCondition::kIfMissing;
    if (definition.is_stand_in) ddl.condition = DdlCondition::kIfMissing;
    definition.only_completes =
        is_of_existing || (!is_of_loaded && !loads_.resumes && !replaces_stand_in && !is_public);
    ddl.optional |= is_of_existing || is_public || created_.empty();
    if (definition.kind == "POLICY") ddl.optional = false;
    ddl.definition = std::make_shared<const Definition>(std::move(definition));
    plan_.steps.push_back({std::move(ddl), destination});
  }

  const LoadPlan& loads_;
  const replicat::Router& router_;
  bool takes_definitions_;
  SchemaPlan& plan_;
  std::map<std::uint32_t, Table> tables_;
  std::set<std::uint32_t> with_rows_;
  std::set<TableName> created_;
  std::set<TableName> by_statements_;  // The tables of the target that get the extract's statements.
  std::multimap<std::uint32_t, SchemaStep> creations_;
  std::vector<SchemaStep> other_statements_;
  std::set<const TableLoad*> with_plain_table_;
  std::map<ObjectAddress, std::string> schemas_;
  std::map<std::uint32_t, std::string> owners_;  // Of relations and types.
  std::set<ObjectAddress> stood_in_;
};

}  // namespace

SchemaPlan::SchemaPlan(const LoadPlan& plan, extract::SourceSnapshot& source, const replicat::Router& router,
                       bool takes_definitions) {
  SchemaPlanner{plan, router, takes_definitions, *this}.run(source);
}

}  // namespace redogate::admin
