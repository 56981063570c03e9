#include "replicat/targets/postgres/definitions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/base/text.h"
#include "common/postgres/schema/catalog_reader.h"
#include "common/postgres/schema/object_finder.h"
#include "replicat/targets/postgres/access.h"
#include "replicat/targets/postgres/as_owner.h"
#include "replicat/targets/postgres/users_code.h"

namespace redogate::replicat {
namespace {

// No other kind is ever rebuilt: it has rows, or others depend on it.
constexpr auto kReplacedByCreating =
    std::to_array<std::string_view>({"VIEW", "FUNCTION", "PROCEDURE", "AGGREGATE", "DEFAULT", "TRANSFORM", "LANGUAGE"});
constexpr auto kReplacedByDropping =
    std::to_array<std::string_view>({"TRIGGER", "POLICY", "RULE", "CAST", "EVENT TRIGGER"});

// Its own statements run under an empty search path, where no user's function can pass for a built-in one. Users' code
// gets the session's, as it does for rows.
class Agreement {
 public:
  Agreement(postgres::Connection& connection, const MappedDdl& ddl, bool ignores_owners)
      : connection_{connection}, ddl_{ddl}, wanted_{*ddl.source.definition}, ignores_owners_{ignores_owners} {}

  DdlOutcome run() {
    search_path_ = connection_.query_often("SELECT pg_catalog.current_setting('search_path')").text(0, 0);
    use_search_path("");
    const DdlOutcome outcome = wanted_.kind == "DEFAULT PRIVILEGES" ? agree_on_default_privileges() : agree();
    use_search_path(search_path_);
    return outcome;
  }

 private:
  void use_search_path(const std::string& path) {
    connection_.query_often("SELECT pg_catalog.set_config('search_path', $1, true)", {path});
  }

  TableName name_here(const ObjectName& object) {
    TableName mapped = ddl_.names ? ddl_.names(object) : object.name;
    if (object.kind != ObjectName::Kind::kOfExtension) return mapped;
    const auto [entry, is_new] = members_.try_emplace(mapped);
    if (is_new) entry->second = postgres::find_member_of_extension(connection_, mapped);
    return entry->second;
  }

  // False if there is none of its name. One that is no user's, such as an extension's, is not `found_`.
  bool look() {
    found_.reset();
    const auto address = postgres::find_object(connection_, wanted_, names_);
    if (!address) return false;
    for (Definition& definition : postgres::read_definitions(connection_, {&*address, 1}))
      found_ = std::move(definition);
    return true;
  }

  void look_again() {
    look();
    if (!found_)
      throw postgres::SqlError{"42704",
                               designation_of(wanted_).render(names_) + " is not there, though it was created"};
  }

  // The owner on the source; else the one here.
  std::string owner() {
    if (wanted_.access) return wanted_.access->owner;
    if (!ddl_.source.owner.empty()) return ddl_.source.owner;
    if (found_ && found_->access) return found_->access->owner;
    if (wanted_.table.name.table.empty()) return "";
    const TableName table = names_(wanted_.table);
    const postgres::Result found = connection_.query_often(
        "SELECT pg_get_userbyid(typowner) FROM pg_type JOIN pg_namespace n ON n.oid = typnamespace "
        "WHERE nspname = $1 AND typname = $2",
        {table.schema, table.table});
    return found.rows() == 0 ? "" : found.text(0, 0);
  }

  void execute(const std::string& statements, Lending lending = Lending::kWhatIsLacking) {
    has_changed_ = true;
    const std::string role = wanted_.can_run_code && !ignores_owners_ ? owner() : "";
    if (wanted_.can_run_code) use_search_path(search_path_);
    if (role.empty()) {
      connection_.execute(statements);
    } else {
      run_as_owner(connection_, role, statements, lending);
    }
    if (wanted_.can_run_code) use_search_path("");
  }

  void create() {
    if (ignores_owners_) refuse_users_functions(connection_, ddl_);
    for (const std::string& role : wanted_.roles) ensure_role(connection_, role);
    execute(wanted_.create.render(names_));
  }

  bool is_shell() const {
    const Definition& found = found_.value();
    return found.kind == "TYPE" && found.create == found.stand_in &&
           found.create.render() != wanted_.create.render(names_);
  }

  DdlOutcome agree() {
    // An inherited check can be made local too, and an operator's placeholder can be filled in.
    if (look() && !found_ && wanted_.kind != "CONSTRAINT" && wanted_.kind != "OPERATOR" && wanted_.kind != "INDEX")
      return DdlOutcome::skipped("the target's object is part of another, or of an extension");
    const DdlCondition condition = ddl_.source.condition;
    if (found_ && is_shell() && !wanted_.create.empty()) found_.reset();
    if (found_ && condition == DdlCondition::kIfMissing) return DdlOutcome::skipped("the target has the object");
    if (!found_ && condition == DdlCondition::kIfPresent) return DdlOutcome::skipped("the target lacks the object");
    if (!found_ && wanted_.create.empty())
      throw postgres::SqlError{"42704", designation_of(wanted_).render(names_) + " does not exist"};
    if (found_ && found_->kind != wanted_.kind && !wanted_.create.empty()) {
      if (wanted_.only_completes) return DdlOutcome::skipped("the target's object is of another kind");
      found_.reset();  // The server will say what is in the way.
    }
    if (found_ && !ddl_.may_replace && found_->create.render() != wanted_.create.render(names_))
      throw postgres::SqlError{"42710",
                               designation_of(*found_).render() + " is there already, with another definition"};
    if (found_ && wanted_.only_completes && is_of_other_design()) return guard_rows();
    is_new_ = !found_;
    if (is_new_) {
      create();
      if (is_bare()) return DdlOutcome::applied();
      look_again();
    }
    agree_on_owner();
    if (!is_new_ && !wanted_.create.empty()) agree_on_code();
    if (!wanted_.create.empty()) agree_on_properties();
    if (ignores_owners_ && has_changed_) refuse_firing_for_replicas(connection_, ddl_);
    agree_on_grants();
    return has_changed_ ? DdlOutcome::applied() : DdlOutcome::not_needed();
  }

  // Versions write a view's query differently, so a view goes by its columns.
  bool is_of_other_design() const {
    const Definition& found = found_.value();
    if (wanted_.kind == "DOMAIN" || is_routine(wanted_)) return found.create.render() != wanted_.create.render(names_);
    if (wanted_.kind == "VIEW") return found.stand_in.render() != wanted_.stand_in.render(names_);
    return found.shape.render() != wanted_.shape.render(names_);
  }

  DdlOutcome guard_rows() {
    for (const Property& property : wanted_.properties) {
      if (is_row_security(property) && std::ranges::count(found_.value().properties, property.key, &Property::key) == 0)
        connection_.execute(property.set.render(names_));
    }
    return DdlOutcome::skipped("the target has its own, of another design, which is used as it is");
  }

  // It has no owner, and takes over no properties when it is created.
  bool is_bare() const {
    return wanted_.properties.empty() &&
           (wanted_.kind == "DEFAULT" || wanted_.kind == "CONSTRAINT" || wanted_.kind == "INDEX");
  }

  void agree_on_owner() {
    const bool is_unchanged =
        wanted_.earlier_access && wanted_.access && wanted_.earlier_access->owner == wanted_.access->owner;
    if (ignores_owners_ || (!is_new_ && (!wanted_.access || is_unchanged)) || !found_.value().access) return;
    if (!set_owner(connection_, *found_, owner())) return;
    has_changed_ = true;
    look_again();
  }

  // A policy or a view of the target's own might show more than the source's.
  void agree_on_code() {
    const Definition& found = found_.value();
    if ((wanted_.only_completes && wanted_.kind != "POLICY" && wanted_.kind != "VIEW") ||
        found.create.render() == wanted_.create.render(names_))
      return;
    if (std::ranges::count(kReplacedByDropping, wanted_.kind) != 0) {
      connection_.execute("DROP " + designation_of(found).render());
    } else if (std::ranges::count(kReplacedByCreating, wanted_.kind) == 0) {
      return;
    }
    create();
    look_again();
  }

  void agree_on_properties() {
    std::map<std::string, const Property*> held;
    for (const Property& property : found_.value().properties) held[property.key] = &property;
    const bool only_adds = wanted_.only_completes && !is_new_;
    std::vector<std::string> settings;
    for (const Property& property : wanted_.properties) {
      std::string statement = property.set.render(names_);
      if (const auto old = held.extract(property.key)) {
        if (only_adds || old.mapped()->set.render() == statement) continue;
        if (!property.change.empty()) statement = property.change.render(names_);
      }
      settings.push_back(std::move(statement));
    }
    std::vector<std::string> statements;
    for (const auto& [key, property] : held) {
      if (!only_adds && !wanted_.is_stand_in && !property->reset.empty())
        statements.push_back(property->reset.render());
    }
    statements.insert(statements.end(), settings.begin(), settings.end());
    if (!statements.empty())
      execute(join(statements, "; "), wanted_.kind == "MATERIALIZED VIEW" ? Lending::kNone : Lending::kWhatIsLacking);
  }

  // With no owners, a new object keeps of the target's defaults only what is the replicat's, and what PUBLIC has on the
  // source too. But a function that runs as its owner is now the replicat's alone.
  Access access_without_grants() {
    const Definition& found = found_.value();
    Access kept = found.access.value();
    const bool runs_as_owner =
        is_routine(found) &&
        connection_.query_often("SELECT prosecdef FROM pg_proc WHERE oid = $1", {std::to_string(found.address.id)})
            .boolean(0, 0);
    std::erase_if(kept.grants, [&](const Grant& grant) {
      const auto is_alike = [&](const Grant& other) {
        return other.grantee.empty() && other.privilege == grant.privilege && other.column == grant.column;
      };
      if (!grant.grantee.empty()) return is_new_ && grant.grantee != kept.owner;
      if (runs_as_owner) return true;
      if (!wanted_.access || std::ranges::any_of(wanted_.access->grants, is_alike)) return false;
      return is_new_ || (wanted_.earlier_access && std::ranges::any_of(wanted_.earlier_access->grants, is_alike));
    });
    return kept;
  }

  // The replicat keeps the rights that it was given on an object. On a schema, which may also hold the target's own
  // objects, every role does.
  Access with_targets_own(Access access) {
    if (is_new_) return access;
    const std::string me = connection_.query_often("SELECT current_user").text(0, 0);
    const Access& held = found_.value().access.value();
    for (const Grant& grant : held.grants) {
      if (grant.grantee.empty() || grant.grantee == held.owner) continue;
      if (grant.grantee == me || wanted_.kind == "SCHEMA") access.grants.push_back(grant);
    }
    return access;
  }

  void agree_on_grants() {
    if (!found_.value().access) return;
    if (ignores_owners_) {
      has_changed_ |= set_grants(connection_, *found_, access_without_grants(), std::nullopt);
    } else if (wanted_.access) {
      const bool is_exact = is_new_ || !wanted_.earlier_access;
      has_changed_ |= set_grants(connection_, *found_, is_exact ? with_targets_own(*wanted_.access) : *wanted_.access,
                                 is_exact ? std::nullopt : wanted_.earlier_access);
    }
  }

  // Their row comes and goes with its grants.
  DdlOutcome agree_on_default_privileges() {
    if (ignores_owners_ || !wanted_.access) return DdlOutcome::skipped("owners are ignored");
    Definition object{.kind = wanted_.kind, .name = wanted_.name, .arguments = wanted_.arguments};
    if (!object.name.name.schema.empty()) {
      object.name.name.schema = names_({ObjectName::Kind::kSchema, {object.name.name.schema, ""}}).schema;
      if (connection_.query_often("SELECT FROM pg_namespace WHERE nspname = $1", {object.name.name.schema}).rows() == 0)
        return DdlOutcome::skipped("the target lacks the schema");
    }
    ensure_role(connection_, object.name.name.table);
    const auto address = postgres::find_object(connection_, object, [](const ObjectName& name) { return name.name; });
    object.access = address ? postgres::read_definitions(connection_, {&*address, 1}).at(0).access
                            : built_in_privileges(connection_, object);
    return set_grants(connection_, object, *wanted_.access, wanted_.earlier_access) ? DdlOutcome::applied()
                                                                                    : DdlOutcome::not_needed();
  }

  postgres::Connection& connection_;
  const MappedDdl& ddl_;
  const Definition& wanted_;
  bool ignores_owners_;
  const NameMapper names_ = [this](const ObjectName& object) { return name_here(object); };
  std::map<TableName, TableName> members_;
  std::string search_path_;
  std::optional<Definition> found_;
  bool is_new_ = false;
  bool has_changed_ = false;
};

}  // namespace

DdlOutcome apply_definition(postgres::Connection& connection, const MappedDdl& ddl, bool ignores_owners) {
  return Agreement{connection, ddl, ignores_owners}.run();
}

}  // namespace redogate::replicat
