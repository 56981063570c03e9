#include "admin/migration/schema_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "replicat/apply/ddl_applier.h"

namespace redogate::admin {
namespace {

using replicat::DdlOutcome;
using replicat::Refusal;

// Each takes locks, of which a server has only so many. A foreign key takes them on every partition of two tables.
constexpr std::size_t kStepsInTransaction = 200;
constexpr std::size_t kLastStepsInTransaction = 20;
constexpr std::size_t kLongestStatementShown = 500;

// How a statement fails that an interrupted run has done: its name, primary key, identity or partition is there
// already.
constexpr std::array kRepetitionErrors{"42710", "42P07", "42P16", "55000", "42809"};

constexpr std::string_view kForeignKeyViolation = "23503";

// Qualifies each column's type, so that the target's search path does not choose it. The type is looked for in the
// mapped schema, then in the source's, and then in any, since an extension may be installed anywhere.
TableDefinition with_schemas_of_types(TableDefinition table, const replicat::Destination& destination,
                                      LoadSession& session) {
  replicat::SqlSession& target = session.target().expect_sql();
  for (ColumnDefinition& column : table.columns) {
    if (column.shape.empty()) continue;
    const TypeNode& whole = column.shape.back();
    const TypeNode& type = whole.kind == TypeKind::kArray ? column.shape[whole.parts.front().type] : whole;
    if (type.schema.empty()) continue;
    const TableName mapped =
        session.router().target_name({ObjectName::Kind::kType, {type.schema, type.name}}, destination.rule);
    if (const auto found = target.find_type({mapped.schema, type.name}, type.schema))
      column.type_name = to_string(*found) + (whole.kind == TypeKind::kArray ? "[]" : "");
  }
  return table;
}

bool takes_definitions(LoadSession& session) {
  const replicat::DdlRunner* const runner = session.target().ddl();
  return runner != nullptr && runner->takes_definitions();
}

bool translates(LoadSession& session) {
  return session.target().ddl() != nullptr && session.target().ddl()->translates();
}

replicat::MappedDdl mapped_step(const SchemaStep& step, LoadSession& session) {
  replicat::MappedDdl mapped = map_ddl(session.router(), step.ddl, step.destination ? &*step.destination : nullptr);
  mapped.may_fail = true;
  return mapped;
}

std::string label_of_step(const SchemaStep& step) {
  return step.ddl.definition ? label_of(*step.ddl.definition) : describe(step.ddl);
}

SchemaStep changed(SchemaStep step, const std::function<void(Definition&)>& change) {
  Definition definition = *step.ddl.definition;
  change(definition);
  step.ddl.definition = std::make_shared<const Definition>(std::move(definition));
  return step;
}

bool has_property(const SchemaStep& step, std::string_view key) {
  return step.ddl.definition && std::ranges::count(step.ddl.definition->properties, key, &Property::key) != 0;
}

// Of a table that was there and cannot be completed, only its row security is indispensable.
SchemaStep row_security_of(const SchemaStep& step) {
  SchemaStep guard = changed(step, [](Definition& table) {
    table.access.reset();
    std::erase_if(table.properties, [](const Property& property) { return !is_row_security(property); });
  });
  guard.ddl.optional = false;
  return guard;
}

Refusal explained(const SchemaStep& step, const Refusal& refusal, LoadSession& session) {
  std::string statement = mapped_step(step, session).statement;
  const bool is_shown = !statement.empty() && statement.size() <= kLongestStatementShown;
  const bool lacks = refusal.sqlstate() == "42704" || refusal.sqlstate() == "42883";
  return {fmt::format("{}: {}{}{}", label_of_step(step), refusal.what(),
                      lacks ? ". An extension or a collation may be missing there" : "",
                      is_shown ? ". The statement that creates it is: " + statement : ""),
          false, refusal.sqlstate()};
}

}  // namespace

SchemaBuilder::SchemaBuilder(const LoadPlan& plan, extract::SourceSnapshot& source, LoadSession& session)
    : loads_{plan}, plan_{plan, source, session.router(), takes_definitions(session)} {
  for (SchemaStep& step : plan_.steps) {
    if (step.ddl.phase == DdlPhase::kAfterRows) after_rows_[step.ddl.table.source_id].push_back(&step);
    if (!has_property(step, kPopulated)) continue;
    refreshes_.push_back(changed(step, [](Definition& view) { view.only_completes = true; }));
    step = changed(step, [](Definition& view) {
      std::erase_if(view.properties, [](const Property& property) { return property.key == kPopulated; });
    });
  }
  check_rights(session);
}

void SchemaBuilder::check_rights(LoadSession& session) const {
  std::vector<replicat::MappedDdl> required;
  for (const SchemaStep& step : plan_.steps) {
    if (step.ddl.definition && !step.ddl.optional) required.push_back(mapped_step(step, session));
  }
  if (required.empty()) return;
  replicat::Obstacles found;
  session.transact([&] { found = session.target().ddl()->obstacles_to(required); });
  if (found.causes.empty()) return;
  throw Error{
      Code::kLoad,
      fmt::format("{} cannot take the source's schema: {}", session.target().description(), join(found.causes, "; ")),
      found.next_step + " Then run INSTANTIATE again."};
}

void SchemaBuilder::list(std::string omission) {
  const std::lock_guard lock{mutex_};
  omissions_.push_back(std::move(omission));
}

std::vector<std::string> SchemaBuilder::omissions() const {
  std::vector<std::string> all = omissions_;
  for (const Ddl& ddl : plan_.left_out) {
    const Definition& definition = *ddl.definition;
    if (!made_parts_.contains({definition.table.id, definition.name.name.table}))
      all.push_back(fmt::format("{}: {}", label_of(definition), ddl.omitted));
  }
  return all;
}

DdlOutcome SchemaBuilder::apply(const SchemaStep& step, LoadSession& session) {
  replicat::DdlRunner* const runner = session.target().ddl();
  if (runner == nullptr) return DdlOutcome::skipped("the target has no tables");
  const replicat::MappedDdl mapped = mapped_step(step, session);
  const DdlOutcome outcome = runner->apply_ddl(mapped);
  if (!outcome.is_skipped()) replicat::Replicas{session.target(), session.applier().notebook()}.note_applied(mapped);
  return outcome;
}

bool SchemaBuilder::is_part_of_targets_own(const SchemaStep& step) {
  if (!step.ddl.definition || step.ddl.definition->kind == "POLICY") return false;
  const std::lock_guard lock{mutex_};
  return targets_own_.contains(
      {step.ddl.definition->table.id, step.destination ? step.destination->name : TableName{}});
}

void SchemaBuilder::note_outcome(const SchemaStep& step, const DdlOutcome& outcome) {
  const Ddl& ddl = step.ddl;
  const std::lock_guard lock{mutex_};
  if (!ddl.definition) {
    if (outcome.is_skipped()) return;
    made_parts_.emplace(ddl.table.source_id, ddl.object_type == "SEQUENCE" ? ddl.object.table : ddl.new_name);
    return;
  }
  if (!outcome.is_skipped()) {
    if (!ddl.definition->omitted.empty()) omissions_.push_back(label_of_step(step) + ": " + ddl.definition->omitted);
    return;
  }
  // An earlier run may have made it, and not yet its parts.
  if (ddl.definition->is_stand_in || (loads_.resumes && ddl.condition == DdlCondition::kIfMissing)) return;
  targets_own_.emplace(ddl.definition->address.id, step.destination ? step.destination->name : TableName{});
  if (ddl.condition == DdlCondition::kAlways)
    omissions_.push_back(label_of_step(step) + ": " + std::string{outcome.words});
}

// Tables that were copied under different snapshots, or filtered, may not agree until the replicat has caught up.
bool SchemaBuilder::add_as_not_valid(const SchemaStep& step, LoadSession& session) {
  SchemaStep unchecked =
      step.ddl.definition ? changed(step, [](Definition& key) { key.create += " NOT VALID"; }) : step;
  unchecked.ddl.statement += " NOT VALID";
  try {
    note_outcome(step, apply(unchecked, session));
  } catch (const Refusal&) {
    return false;
  }
  list(fmt::format("a foreign key of {} is NOT VALID: validate it once the replicat has caught up",
                   to_string(step.ddl.table.name)));
  return true;
}

void SchemaBuilder::run(const SchemaStep& step, LoadSession& session) {
  if (step.plain_table != nullptr) return create_plain_table(*step.plain_table, session);
  if (is_part_of_targets_own(step)) return;
  try {
    note_outcome(step, apply(step, session));
  } catch (const Refusal& refusal) {
    if (!step.ddl.definition && loads_.resumes && std::ranges::count(kRepetitionErrors, refusal.sqlstate()) != 0)
      return note_outcome(step, DdlOutcome::not_needed());
    const bool is_violation = refusal.sqlstate() == kForeignKeyViolation;
    if (is_violation && add_as_not_valid(step, session)) return;
    if (!step.ddl.optional && !is_violation) throw explained(step, refusal, session);
    if (has_property(step, kRowSecurity)) run(row_security_of(step), session);
    list(fmt::format("{}: {}", label_of_step(step), refusal.what()));
  }
}

SchemaBuilder::Steps SchemaBuilder::steps_left(const std::function<bool(const SchemaStep&)>& is_chosen) {
  Steps steps;
  for (SchemaStep& step : plan_.steps) {
    if (!step.is_done && is_chosen(step)) steps.push_back(&step);
  }
  return steps;
}

void SchemaBuilder::run_all(const Steps& steps, std::size_t in_transaction, LoadSession& session) {
  for (std::span left{steps}; !left.empty();) {
    const std::span some = left.first(std::min(left.size(), in_transaction));
    left = left.subspan(some.size());
    session.transact([&] {
      for (SchemaStep* step : some) {
        run(*step, session);
        step->is_done = true;
      }
    });
  }
}

// A MAP may name schemas that the source does not have.
void SchemaBuilder::create_schemas(LoadSession& session) const {
  std::set<std::string> schemas;
  for (const SchemaStep& step : plan_.steps) {
    if (step.destination) schemas.insert(step.destination->name.schema);
  }
  for (const std::string& schema : schemas) {
    if (session.target().tables().look_for({schema, ""}) == replicat::Presence::kMissing)
      session.transact([&] { session.target().expect_sql().execute("CREATE SCHEMA " + enclose(schema, '"')); });
  }
}

void SchemaBuilder::create_plain_table(const TableLoad& load, LoadSession& session) {
  for (const replicat::Destination& destination : load.destinations) {
    if (session.target().tables().has_table(destination.name)) continue;
    const auto mapper = session.router().mapper_for(*load.in_trail, destination);
    session.target().expect_sql().create_table(
        with_schemas_of_types(mapper ? *mapper->table() : *load.in_trail, destination, session), destination.name);
    list(fmt::format("{} gets only its columns and its key, since it is mapped to another shape",
                     to_string(destination.name)));
  }
}

void SchemaBuilder::create_tables(LoadSession& session) {
  run_all(steps_left([](const SchemaStep& step) { return step.ddl.object_type == "SCHEMA"; }), kStepsInTransaction,
          session);
  create_schemas(session);
  run_all(steps_left([](const SchemaStep& step) { return step.ddl.phase == DdlPhase::kBeforeRows; }),
          kStepsInTransaction, session);
}

void SchemaBuilder::create_indexes(const LoadUnit& unit, LoadSession& session) {
  std::set<std::uint32_t> tables;
  for (const TableLoad& load : unit.tables) {
    tables.insert(load.in_trail->source_id);
    if (!load.in_trail->inherits()) tables.insert(load.source->ancestors.begin(), load.source->ancestors.end());
  }
  Steps steps;
  for (const std::uint32_t table : tables) {
    if (const auto found = after_rows_.find(table); found != after_rows_.end())
      steps.insert(steps.end(), found->second.begin(), found->second.end());
  }
  std::ranges::sort(steps);  // Into the plan's order.
  run_all(steps, kLastStepsInTransaction, session);
}

// One may read another through a function, where the server records no need. So those that fail get another turn.
void SchemaBuilder::fill_materialized_views(LoadSession& session) {
  std::vector<std::string> failures;
  for (std::size_t before = 0; before != refreshes_.size();) {
    before = refreshes_.size();
    failures.clear();
    std::erase_if(refreshes_, [&](const SchemaStep& step) {
      bool is_filled = true;
      session.transact([&] {
        try {
          SchemaStep refresh = step;
          refresh.ddl.condition = DdlCondition::kIfPresent;
          apply(refresh, session);
        } catch (const Refusal& refusal) {
          is_filled = false;
          failures.push_back(fmt::format("{}: its rows: {}", label_of_step(step), refusal.what()));
        }
      });
      return is_filled;
    });
  }
  for (std::string& failure : failures) list(std::move(failure));
}

// While other tables flow, each foreign key is a transaction of its own, so that none waits with locks on them.
void SchemaBuilder::finish(LoadSession& session) {
  if (!takes_definitions(session) && !translates(session)) return;
  replicat::SqlSession& sql = session.target().expect_sql();
  sql.execute(sql.dialect().bulk_settings());
  const std::size_t at_once = loads_.is_whole ? kLastStepsInTransaction : 1;
  run_all(steps_left([](const SchemaStep& step) { return step.ddl.phase == DdlPhase::kAfterRows; }), at_once, session);
  run_all(steps_left([](const SchemaStep& step) { return step.ddl.object_type != "EVENT TRIGGER"; }), at_once, session);
  fill_materialized_views(session);
  run_all(steps_left([](const SchemaStep&) { return true; }), at_once, session);
}

}  // namespace redogate::admin
