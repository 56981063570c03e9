#include "admin/migration/schema_comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "admin/migration/definition_differences.h"
#include "admin/migration/expected_schema.h"
#include "common/base/text.h"

namespace redogate::admin {
namespace {

TableName by_own_name(const ObjectName& object) { return object.name; }

bool is_named_by_table(const Definition& object) {
  return object.kind == "CONSTRAINT" || object.kind == "TRIGGER" || object.kind == "POLICY" || object.kind == "RULE" ||
         object.kind == "DEFAULT";
}

// "POLICY own ON public.t", by its names on the target.
std::string title_of(const Definition& object, const NameMapper& names) {
  const TableName name = names(object.name);
  if (is_named_by_table(object))
    return fmt::format("{} {} ON {}", object.kind, display_name(object.name.name.table),
                       to_string(names(object.table)));
  if (object.kind == "SCHEMA") return "SCHEMA " + display_name(name.schema);
  if (is_routine(object))
    return fmt::format("{} {}({})", object.kind, to_string(name), join_sql(object.arguments).render(names));
  if (object.kind == "DEFAULT PRIVILEGES")
    return fmt::format("{} ({})", designation_of(object).render(names), join_sql(object.arguments).render());
  return object.arguments.empty() ? object.kind + ' ' + to_string(name) : designation_of(object).render(names);
}

std::string identity_of(const Definition& object, const NameMapper& names) {
  return designation_of(object).render(names) + join_sql(object.arguments).render(names);
}

class SchemaComparison {
 public:
  explicit SchemaComparison(Sides& sides)
      : sides_{sides},
        inspector_{*sides.target->schema()},
        compares_access_{sides.options.compares_privileges && !sides.settings.target.ignores_owners},
        differences_{inspector_,
                     {static_cast<int>(sides.source.environment().version),
                      sides.source.survey(postgres::Survey::kRole, {}).at(0).at(0)},
                     {inspector_.major_version(), inspector_.role()}},
        expected_{expected_schema(sides)},
        on_target_{inspector_.definitions()} {
    for (const Definition& object : on_target_) unmatched_.emplace(identity_of(object, by_own_name), &object);
  }

  Findings run() {
    std::map<TableName, std::string> owners;
    for (const ExpectedObject& object : expected_.objects) {
      if (object.definition->access && !object.definition->name.name.table.empty() &&
          object.definition->table.name.table.empty() && object.definition->name.kind != ObjectName::Kind::kOther)
        owners[object.definition->name.name] = object.definition->access->owner;
    }
    for (const ExpectedObject& object : expected_.objects) {
      const Definition& wanted = *object.definition;
      compare(object, wanted.access ? wanted.access->owner : owners[wanted.table.name]);
    }
    for (const std::string& identity : shared_) unmatched_.erase(identity);
    for (const replicat::Influence& influence : inspector_.influences()) {
      if (!bears_on_compared(influence.table)) continue;
      if (!influence.column.empty() && std::ranges::count(own_columns_[influence.table], influence.column) == 0)
        continue;
      if (influence.object.catalog == 0) findings_.add({"TABLE " + to_string(influence.table), influence.text});
      influences_.try_emplace(influence.object, influence.text);
    }
    for (const auto& [identity, object] : unmatched_) judge_own(*object);
    if (compares_access_ && sides_.options.tables.empty()) {
      compare_rights_of_public();
      list_memberships();
      compare_exemptions_from_policies();
    }
    if (sides_.options.tables.empty()) compare_locales();
    return std::move(findings_);
  }

 private:
  void add(const std::string& title, std::vector<Finding> found) {
    for (Finding& finding : found) findings_.add({title, std::move(finding.text), finding.weight});
  }

  void compare(const ExpectedObject& object, const std::string& owner) {
    const Definition& wanted = *object.definition;
    const std::string identity = identity_of(wanted, object.names);
    if (!shared_.insert(identity).second || !object.is_compared) return;
    if (wanted.create.empty() && !compares_access_) return;
    const std::string title = title_of(wanted, object.names);
    ++findings_.compared;
    const auto counterpart = unmatched_.find(identity);
    if (counterpart == unmatched_.end()) {
      // The parameters leave out what it needs. A table that is compared must have all its parts, though.
      if (!object.omitted.empty() && !compared_.contains(object.names(wanted.table)))
        return findings_.add({title, "is not taken in: " + object.omitted, Finding::Weight::kPasses});
      // That a table is missing says enough of what belongs to it.
      if (wanted.name.kind == ObjectName::Kind::kTable) missing_.insert(wanted.name.name);
      if (!missing_.contains(wanted.table.name)) findings_.add({title, "is missing"});
      return;
    }
    const Definition& found = *counterpart->second;
    if (object.only_guards) {
      if (std::ranges::count(found.properties, kRowSecurity, &Property::key) == 0)
        findings_.add({title, "has row security off"});
      return;
    }
    if (wanted.kind == "MATERIALIZED VIEW")
      findings_.add(
          {title, "has the rows of its own last refresh, and CUTOVER refreshes it", Finding::Weight::kPasses});
    add(title, differences_.in_definition(wanted, object.names, found, owner, own_columns_[found.name.name]));
    if (compares_access_) add(title, differences_.in_access(wanted, found));
    if (found.name.kind == ObjectName::Kind::kTable || found.name.kind == ObjectName::Kind::kType)
      compared_.insert(found.name.name);
  }

  // The locale decides how text is sorted and folded, and so what a unique index or a LIKE takes for equal.
  void compare_locales() {
    const auto ours = sides_.source.survey(postgres::Survey::kLocale, {}).at(0).at(0);
    const auto theirs = sides_.sql().query(postgres::survey_query(postgres::Survey::kLocale)).at(0).at(0);
    if (ours != theirs)
      findings_.add({"the database",
                     fmt::format("has {}, and the source {}, so text may sort and fold differently", theirs, ours),
                     Finding::Weight::kPasses});
  }

  // No copy brings these, since the objects are not the users'.
  void compare_rights_of_public() {
    std::set<std::string> revoked;
    for (const auto& row : sides_.source.survey(postgres::Survey::kRightsOfPublic, {})) {
      if (row.at(1) == "f") revoked.insert(row.at(0));
    }
    if (revoked.empty()) return;
    for (const auto& row : sides_.sql().query(postgres::survey_query(postgres::Survey::kRightsOfPublic))) {
      if (row.at(1) == "t" && revoked.contains(row.at(0)))
        findings_.add({row.at(0), "is granted to PUBLIC, and the source has revoked it"});
    }
  }

  // Roles belong to the whole server, so a membership is the administrator's to give.
  void list_memberships() {
    const postgres::TextRows here = sides_.sql().query(postgres::survey_query(postgres::Survey::kMemberships));
    std::set<std::pair<std::string, std::string>> held;
    for (const auto& row : here) held.emplace(row.at(0), row.at(1));
    std::set<std::string> roles;
    for (const auto& row : sides_.sql().query(postgres::survey_query(postgres::Survey::kRoles)))
      roles.insert(row.at(0));
    for (const auto& row : sides_.source.survey(postgres::Survey::kMemberships, {})) {
      if (held.contains({row.at(0), row.at(1)})) continue;
      const bool opens_rows = row.at(2) == "t" && roles.contains(row.at(0));
      findings_.add({"ROLE " + display_name(row.at(0)),
                     "is a member of " + display_name(row.at(1)) + " only on the source" +
                         (opens_rows ? ", where a policy restricts that role" : ""),
                     opens_rows ? Finding::Weight::kFails : Finding::Weight::kPasses});
    }
  }

  // Such a role reads all rows, and so does anybody through its views.
  void compare_exemptions_from_policies() {
    std::set<std::string> guarded;
    for (const auto& row : sides_.source.survey(postgres::Survey::kExemptRoles, {})) {
      if (row.at(1) == "f") guarded.insert(row.at(0));
    }
    for (const auto& row : sides_.sql().query(postgres::survey_query(postgres::Survey::kExemptRoles))) {
      if (row.at(1) == "t" && guarded.contains(row.at(0)) && row.at(0) != inspector_.role())
        findings_.add({"ROLE " + display_name(row.at(0)), "is exempt from row security only on the target"});
    }
  }

  bool bears_on_compared(const TableName& table) const {
    if (!table.table.empty()) return compared_.contains(table);
    return sides_.options.tables.empty() && expected_.schemas.contains(table.schema);
  }

  void judge_own(const Definition& object) {
    const TableName& name = object.name.name;
    const TableName& table = object.table.name;
    if (sides_.is_excluded(name) || sides_.is_excluded(table)) return;
    if (object.name.kind == ObjectName::Kind::kTable && expected_.relations.contains(name)) return;
    std::string influence = influences_.contains(object.address) ? influences_[object.address] : "";
    if (object.kind == "CONSTRAINT" && object.table.kind == ObjectName::Kind::kType && compared_.contains(table))
      influence = "may refuse values";
    const bool is_about_access = object.create.empty() || object.name.kind == ObjectName::Kind::kTable;
    if ((is_about_access && !compares_access_) ||
        (object.kind == "DEFAULT" && std::ranges::count(own_columns_[table], name.table) != 0))
      influence.clear();
    if (!influence.empty())
      return findings_.add({title_of(object, by_own_name), "is only on the target, and " + influence});
    const bool is_in_scope =
        object.kind == "EVENT TRIGGER" || (expected_.schemas.contains(name.schema) && object.kind != "SCHEMA");
    const bool is_listed =
        table.table.empty() ? sides_.options.tables.empty() && is_in_scope : compared_.contains(table);
    if (is_listed) findings_.add({title_of(object, by_own_name), "is the target's own", Finding::Weight::kPasses});
  }

  Sides& sides_;
  replicat::SchemaInspector& inspector_;
  const bool compares_access_;
  DefinitionDifferences differences_;
  const ExpectedSchema expected_;
  const std::vector<Definition> on_target_;
  std::map<std::string, const Definition*> unmatched_;  // By identity.
  std::set<std::string> shared_;                        // The identities that the source has too.
  std::set<TableName> missing_;                         // By the source's names.
  std::set<TableName> compared_;                        // Relations and types, by the target's.
  std::map<TableName, std::vector<std::string>> own_columns_;
  std::map<ObjectAddress, std::string> influences_;
  Findings findings_;
};

}  // namespace

// DDL may come between the readings of the two catalogs, or be on its way. So a difference counts once it has stayed
// the same through a wait for the replicat.
Findings compare_schemas(Sides& sides, Rendezvous& rendezvous) {
  constexpr int kMostLooks = 4;
  Findings findings;
  for (int looks = 0; looks < kMostLooks; ++looks) {
    if (looks > 0) rendezvous.begin_round(true);
    const Findings earlier = std::exchange(findings, {});
    if (const auto obstacle = obstacle_to([&] { findings = SchemaComparison{sides}.run(); }))
      findings.add({"it", "is not compared: " + *obstacle});
    if (findings.failed == 0 || findings == earlier || !rendezvous.can_wait()) break;
  }
  return findings;
}

}  // namespace redogate::admin
