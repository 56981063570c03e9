#include "admin/migration/expected_schema.h"

#include "admin/migration/schema_plan.h"
#include "replicat/apply/ddl_applier.h"

namespace redogate::admin {
namespace {

// As for an empty target, so that a partition which this one lacks is expected all the same.
LoadPlan plan_for_all_tables(const Sides& sides) {
  LoadPlan plan;
  plan.is_whole = true;
  LoadUnit& unit = plan.units.emplace_back();
  for (const extract::SourceTable& table : sides.source.tables()) {
    TableLoad load{&table, sides.pair.in_trail(table, sides.source), {}};
    if (load.in_trail) load.destinations = replicat::destinations_of(sides.settings, *load.in_trail);
    if (!load.destinations.empty()) unit.tables.push_back(std::move(load));
  }
  return plan;
}

ExpectedObject expectation_of(const Sides& sides, const Ddl& ddl, const replicat::Destination* destination) {
  const Definition& definition = *ddl.definition;
  ExpectedObject object{ddl.definition, replicat::map_ddl(sides.router, ddl, destination).names};
  const auto is_excluded = [&](const ObjectName& name) {
    return name.id != 0 && (sides.is_excluded(name.name) || sides.is_excluded(object.names(name)));
  };
  const bool is_asked_for = ddl.is_of_table()
                                ? is_named(sides.options.tables, ddl.table) && !sides.is_excluded(ddl.table)
                                : sides.options.tables.empty();
  // A schema that gets another's tables has a life of its own.
  const bool is_other_schema = definition.kind == "SCHEMA" && object.names(definition.name) != definition.name.name;
  object.is_compared =
      is_asked_for && !is_other_schema && !is_excluded(definition.name) && !is_excluded(definition.table);
  return object;
}

}  // namespace

ExpectedSchema expected_schema(const Sides& sides) {
  const LoadPlan loads = plan_for_all_tables(sides);
  const SchemaPlan plan{loads, sides.source, sides.router, true};
  ExpectedSchema expected;
  for (const SchemaStep& step : plan.steps) {
    if (!step.ddl.definition || step.ddl.definition->is_stand_in) continue;
    ExpectedObject& object =
        expected.objects.emplace_back(expectation_of(sides, step.ddl, step.destination ? &*step.destination : nullptr));
    object.only_guards = step.only_guards;
    if (object.definition->kind == "SCHEMA" && !step.ddl.needed)
      expected.schemas.insert(object.names(object.definition->name).schema);
  }
  for (const Ddl& ddl : plan.left_out)
    expected.objects.emplace_back(expectation_of(sides, ddl, nullptr)).omitted = ddl.omitted;
  loads.for_each_load([&](const TableLoad& load) {
    for (const replicat::Destination& destination : load.destinations) expected.relations.insert(destination.name);
  });
  for (const auto& row : sides.source.survey(postgres::Survey::kTables, {}))
    expected.relations.insert(sides.target_name({row.at(0), row.at(1)}));
  return expected;
}

}  // namespace redogate::admin
