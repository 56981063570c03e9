#include "admin/migration/schema_builder.h"

#include <fmt/core.h>

#include <array>

#include "common/base/text.h"
#include "replicat/apply/ddl_applier.h"

namespace redogate::admin {
namespace {

using replicat::Refusal;

constexpr std::size_t kStatementsInTransaction = 200;  // Each takes locks, of which a server has only so many.

// How a statement fails that an interrupted run has done: its name, primary key, identity or partition is there
// already.
constexpr std::array kRepetitionErrors{"42710", "42P07", "42P16", "55000", "42809"};

constexpr std::string_view kForeignKeyViolation = "23503";

void for_each_load(const LoadPlan& plan, const std::function<void(const TableLoad&)>& act) {
  for (const LoadUnit& unit : plan.units) std::ranges::for_each(unit.tables, act);
  std::ranges::for_each(plan.unfinished, act);
}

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

}  // namespace

SchemaBuilder::SchemaBuilder(const LoadPlan& plan, const extract::SourceSnapshot& source,
                             const replicat::Router& router)
    : plan_{plan} {
  bool creates = false;
  for_each_load(plan, [&](const TableLoad& load) {
    creates |= !load.created.empty();
    for (const TableName& name : load.created) faithful_[name] = load.is_resumed;
    for (const replicat::Destination& destination : load.destinations) {
      if (!is_copied_faithfully(load, destination, router)) faithful_.erase(destination.name);
    }
  });
  if (!creates) return;
  for (const Ddl& ddl : source.schema()) sort_in(ddl, router);
}

void SchemaBuilder::sort_in(const Ddl& ddl, const replicat::Router& router) {
  std::vector<Statement> statements;
  if (!ddl.is_of_table() && (ddl.needed || router.rule_for_schema(ddl.object.schema) != nullptr)) {
    statements.push_back({ddl, std::nullopt, plan_.resumes});
    statements.back().ddl.condition = DdlCondition::kIfMissing;
  }
  for (const replicat::Destination& destination : ddl.is_of_table()
                                                      ? replicat::destinations_of(router.settings(), ddl.table)
                                                      : std::vector<replicat::Destination>{}) {
    const auto found = faithful_.find(destination.name);
    // A view is never created, but a copy of all tables lists it among the omissions.
    const bool is_view = ddl.table.source_id == 0 && plan_.is_whole;
    if ((found != faithful_.end() && destination.ancestor == 0) || is_view)
      statements.push_back({ddl, destination, !is_view && found->second});
  }
  if (!statements.empty() && !ddl.omitted.empty()) {
    if (ddl.is_of_table() || plan_.is_whole) omissions_.push_back(fmt::format("{}: {}", describe(ddl), ddl.omitted));
    return;
  }
  std::ranges::move(statements, std::back_inserter(statements_of(ddl.phase)));
}

std::vector<SchemaBuilder::Statement>& SchemaBuilder::statements_of(DdlPhase phase) {
  switch (phase) {
    case DdlPhase::kBeforeRows: return before_rows_;
    case DdlPhase::kAfterRows: return after_rows_;
    case DdlPhase::kAfterAllTables: break;
  }
  return after_all_tables_;
}

replicat::DdlOutcome SchemaBuilder::run(const Statement& statement, LoadSession& session, std::string_view ending) {
  replicat::DdlRunner* const runner = session.target().ddl();
  if (runner == nullptr) return replicat::DdlOutcome::skipped("the target has no tables");
  replicat::MappedDdl mapped =
      map_ddl(session.router(), statement.ddl, statement.destination ? &*statement.destination : nullptr);
  mapped.may_fail = true;
  mapped.statement += ending;
  try {
    const replicat::DdlOutcome outcome = runner->apply_ddl(mapped);
    if (outcome.is_applied()) replicat::Replicas{session.target(), session.applier().notebook()}.note_applied(mapped);
    return outcome;
  } catch (const Refusal& refusal) {
    if (statement.is_resumed && std::ranges::count(kRepetitionErrors, refusal.sqlstate()) != 0)
      return replicat::DdlOutcome::not_needed();
    const bool lacks = refusal.sqlstate() == "42704" || refusal.sqlstate() == "42883";
    throw Refusal{fmt::format("{}: {}{}", mapped.statement, refusal.what(),
                              lacks ? ". An extension or a collation may be missing there" : ""),
                  false, refusal.sqlstate()};
  }
}

// A MAP may name schemas that the source does not have.
void SchemaBuilder::create_schemas(LoadSession& session) const {
  std::set<std::string> schemas;
  for (const Statement& statement : before_rows_) {
    if (statement.destination) schemas.insert(statement.destination->name.schema);
    if (!statement.ddl.is_of_table())
      schemas.insert(session.router().target_name({ObjectName::Kind::kType, statement.ddl.object}, nullptr).schema);
  }
  for (const std::string& schema : schemas) {
    if (!schema.empty() && session.target().tables().look_for({schema, ""}) == replicat::Presence::kMissing)
      session.transact([&] { session.target().expect_sql().execute("CREATE SCHEMA " + enclose(schema, '"')); });
  }
}

void SchemaBuilder::create_tables(LoadSession& session) {
  create_schemas(session);
  std::set<TableName> targets_own;
  for (std::span left{before_rows_}; !left.empty();) {
    const std::span some = left.first(std::min(left.size(), kStatementsInTransaction));
    left = left.subspan(some.size());
    session.transact([&] {
      for (const Statement& statement : some) {
        const Ddl& ddl = statement.ddl;
        if (!ddl.is_of_table() && targets_own.contains(ddl.object)) continue;
        const replicat::DdlOutcome outcome = run(statement, session);
        if (outcome.is_skipped() && !ddl.is_of_table() && !statement.is_resumed) targets_own.insert(ddl.object);
      }
    });
  }
  std::erase_if(after_all_tables_, [&](const Statement& some) {
    return !some.ddl.is_of_table() && targets_own.contains(some.ddl.object);
  });
  create_plain_tables(session);
}

void SchemaBuilder::create_plain_tables(LoadSession& session) {
  for_each_load(plan_, [&](const TableLoad& load) {
    for (const replicat::Destination& destination : load.destinations) {
      if (session.target().tables().has_table(destination.name)) continue;
      const auto mapper = session.router().mapper_for(*load.in_trail, destination);
      session.transact([&] {
        session.target().expect_sql().create_table(
            with_schemas_of_types(mapper ? *mapper->table() : *load.in_trail, destination, session), destination.name);
      });
      omissions_.push_back(fmt::format("{} gets only its columns and its key, since it is mapped to another shape",
                                       to_string(destination.name)));
    }
  });
}

void SchemaBuilder::create_indexes(const LoadUnit& unit, LoadSession& session) {
  std::set<TableName> own;
  for (const TableLoad& load : unit.tables) own.insert(load.created.begin(), load.created.end());
  for (const Statement& statement : after_rows_) {
    if (own.contains(statement.destination.value().name)) session.transact([&] { run(statement, session); });
  }
}

// Tables that were copied under different snapshots, or filtered, may not agree until the replicat has caught up.
void SchemaBuilder::create_foreign_keys(LoadSession& session) {
  const replicat::DdlRunner* const runner = session.target().ddl();
  if (runner == nullptr || !runner->adds_foreign_keys()) return;
  replicat::SqlSession& sql = session.target().expect_sql();
  sql.execute(sql.dialect().bulk_settings());
  for (const Statement& statement : after_all_tables_) {
    session.transact([&] {
      for (const std::string_view ending : {"", " NOT VALID"}) {
        try {
          run(statement, session, ending);
          if (!ending.empty())
            omissions_.push_back(
                fmt::format("a foreign key of {} is NOT VALID: validate it once the replicat has caught up",
                            to_string(statement.ddl.object)));
          return;
        } catch (const Refusal& refusal) {
          if (refusal.sqlstate() == kForeignKeyViolation) continue;
          omissions_.push_back(std::string{"left out "} + refusal.what());
          return;
        }
      }
    });
  }
}

}  // namespace redogate::admin
