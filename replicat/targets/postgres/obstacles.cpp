#include "replicat/targets/postgres/obstacles.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "common/base/text.h"
#include "common/postgres/rights.h"
#include "common/postgres/schema/catalog_ids.h"
#include "common/postgres/schema/object_finder.h"
#include "replicat/targets/postgres/gate.h"
#include "replicat/targets/postgres/users_code.h"

namespace redogate::replicat {
namespace {

constexpr auto kKindsForSuperusers = std::to_array<std::string_view>(
    {"ACCESS METHOD", "EVENT TRIGGER", "FOREIGN DATA WRAPPER", "LANGUAGE", "OPERATOR CLASS", "OPERATOR FAMILY",
     "TEXT SEARCH PARSER", "TEXT SEARCH TEMPLATE"});

class ObstacleSearch {
 public:
  ObstacleSearch(postgres::Connection& connection, bool ignores_owners)
      : connection_{connection}, ignores_owners_{ignores_owners}, me_{postgres::role_in_sql(connection)} {
    const postgres::Result own = connection.query(
        "SELECT rolsuper, rolcreaterole, rolbypassrls, has_database_privilege(current_database(), 'CREATE'), "
        "quote_ident(current_database()) FROM pg_roles WHERE rolname = current_user");
    is_superuser_ = own.boolean(0, 0);
    creates_roles_ = is_superuser_ || own.boolean(0, 1);
    passes_policies_ = is_superuser_ || own.boolean(0, 2);
    creates_schemas_ = own.boolean(0, 3);
    database_ = own.text(0, 4);
  }

  void look_at(const MappedDdl& ddl) {
    const Definition& definition = *ddl.source.definition;
    if (definition.kind == "EXTENSION") return look_at_extension(ddl);
    if (is_superuser_ && !ignores_owners_ && definition.kind != "EVENT TRIGGER" &&
        definition.kind != "FOREIGN DATA WRAPPER")
      return;
    const bool is_there = postgres::find_object(connection_, definition, ddl.names).has_value();
    if (is_there && ddl.source.condition == DdlCondition::kIfMissing) return;
    note_roles(definition);
    if (!passes_policies_ && std::ranges::count(definition.properties, kForcedRowSecurity, &Property::key) != 0)
      add("a table's row security holds for its owner too", fmt::format("ALTER ROLE {} BYPASSRLS", me_));
    if (is_there) return;
    if (definition.kind == "SCHEMA") {
      need_right_on_database("schemas");
    } else if (definition.access && !definition.name.name.schema.empty() && definition.kind != "DEFAULT PRIVILEGES") {
      creators_.emplace(ddl.names(definition.name).schema, ignores_owners_ ? "" : definition.access->owner);
    }
    if (!is_superuser_ && std::ranges::count(kKindsForSuperusers, definition.kind) != 0)
      add("only a superuser may create " + label_of(definition), fmt::format("ALTER ROLE {} SUPERUSER", me_));
    const auto is_function = [](const ObjectAddress& need) { return need.catalog == postgres::catalog::kRoutine; };
    if (ignores_owners_ && is_run_by_rows(definition) && std::ranges::any_of(definition.needs, is_function)) {
      found_.causes.push_back(fmt::format(
          "under IGNOREOWNERS, {} would run a user's function with the replicat's rights", label_of(definition)));
      other_steps_.insert("If you trust such a function, create it and what uses it on the target yourself.");
    }
  }

  Obstacles finish() {
    for (const auto& [role, duty] : roles_) look_at_role(role, duty);
    for (const auto& [schema, owner] : creators_) look_at_schema(schema, owner);
    std::vector<std::string> steps{other_steps_.begin(), other_steps_.end()};
    if (!statements_.empty())
      steps.push_back(fmt::format("As a superuser of the target, run: {};", join(statements_, "; ")));
    if (lacks_owners_)
      steps.emplace_back("Or, to do without owners and grants, add DDLOPTIONS IGNOREOWNERS to the replicat.");
    found_.next_step = join(steps, " ");
    return found_;
  }

 private:
  enum class Duty : std::uint8_t { kExists, kIsActedAs, kIsSuperuser };

  void add(const std::string& cause, const std::string& statement) {
    if (causes_.insert(cause).second) found_.causes.push_back(cause);
    if (causes_.insert(statement).second) statements_.push_back(statement);
  }

  void need_right_on_database(const char* what) {
    if (!creates_schemas_)
      add(fmt::format("the role may not create {}", what),
          fmt::format("GRANT CREATE ON DATABASE {} TO {}", database_, me_));
  }

  void note_role(const std::string& role, Duty duty) {
    if (!role.empty()) roles_[role] = std::max(roles_[role], duty);
  }

  void note_roles(const Definition& definition) {
    for (const std::string& role : definition.roles) note_role(role, Duty::kExists);
    if (ignores_owners_ || !definition.access) return;
    const bool is_superusers = definition.kind == "EVENT TRIGGER" || definition.kind == "FOREIGN DATA WRAPPER";
    note_role(definition.access->owner, is_superusers ? Duty::kIsSuperuser : Duty::kIsActedAs);
    for (const Grant& grant : definition.access->grants) {
      note_role(grant.grantee, Duty::kExists);
      note_role(grant.grantor, Duty::kIsActedAs);
    }
  }

  void look_at_role(const std::string& role, Duty duty) {
    const postgres::Result found = connection_.query(
        fmt::format("SELECT pg_has_role(oid, 'USAGE') AND {}, rolsuper FROM pg_roles WHERE rolname = $1",
                    may_act_as(connection_, "oid")),
        {role});
    const std::string name = enclose(role, '"');
    const bool is_missing = found.rows() == 0;
    const bool needs_superuser = duty == Duty::kIsSuperuser && (is_missing || !found.boolean(0, 1));
    if (is_missing && (!creates_roles_ || needs_superuser))
      add(fmt::format("role {} is missing", display_name(role)), fmt::format("CREATE ROLE {} NOLOGIN", name));
    if (needs_superuser) {
      add(fmt::format("role {} owns what only a superuser may own", display_name(role)),
          fmt::format("ALTER ROLE {} SUPERUSER", name));
    }
    if (duty == Duty::kExists || (is_missing ? creates_roles_ : found.boolean(0, 0))) return;
    add(fmt::format("the role may not act as {}, which owns objects or has granted on them", display_name(role)),
        fmt::format("GRANT {} TO {}", name, me_));
    lacks_owners_ = true;
  }

  // To own an object, a role needs the right to create it. That can be lent only in a schema that is the replicat's.
  void look_at_schema(const std::string& schema, const std::string& owner) {
    const postgres::Result found = connection_.query(
        "SELECT has_schema_privilege(n.oid, 'CREATE'), coalesce((SELECT has_schema_privilege(oid, n.oid, 'CREATE') "
        "FROM pg_roles "
        "WHERE rolname = $2), has_schema_privilege('public', n.oid, 'CREATE')) FROM pg_namespace n "
        "WHERE nspname = $1 AND NOT pg_has_role(nspowner, 'USAGE')",
        {schema, owner});
    if (found.rows() == 0) return;
    const auto grant_to = [&](const std::string& role) {
      add(fmt::format("role {} may not create objects in schema {}", role, display_name(schema)),
          fmt::format("GRANT CREATE ON SCHEMA {} TO {}", enclose(schema, '"'), role));
    };
    if (!found.boolean(0, 0)) grant_to(me_);
    if (!owner.empty() && !found.boolean(0, 1)) grant_to(enclose(owner, '"'));
  }

  // A hosted server may let other roles create an extension that is for superusers, so that is tried.
  void look_at_extension(const MappedDdl& ddl) {
    const std::string& name = ddl.source.definition->name.name.table;
    const postgres::Result found =
        connection_.query("SELECT installed_version IS NOT NULL FROM pg_available_extensions WHERE name = $1", {name});
    if (found.rows() == 0) {
      found_.causes.push_back(fmt::format("its server lacks the files of extension {}", display_name(name)));
      other_steps_.insert("Install that extension's package on the target's server.");
    }
    if (found.rows() == 0 || found.boolean(0, 0) || is_superuser_) return;
    connection_.execute("SAVEPOINT trial; RESET search_path");
    try {
      connection_.execute(fmt::format("CREATE EXTENSION {} CASCADE", enclose(name, '"')));
    } catch (const postgres::SqlError& error) {
      if (error.sqlstate() == postgres::kNotPermitted) {
        std::string statements;
        for (const SqlText::Piece& piece : ddl.source.definition->create.pieces()) {
          if (piece.form == SqlText::Form::kSchema)
            statements += fmt::format("CREATE SCHEMA IF NOT EXISTS {} AUTHORIZATION {}; ",
                                      enclose(ddl.names(piece.object).schema, '"'), me_);
        }
        add("the role may not create extension " + display_name(name), statements + ddl.statement + " CASCADE");
      }
    }
    connection_.execute("ROLLBACK TO trial; RELEASE trial");
  }

  postgres::Connection& connection_;
  bool ignores_owners_;
  std::string me_;
  std::string database_;
  bool is_superuser_ = false;
  bool creates_roles_ = false;
  bool passes_policies_ = false;
  bool creates_schemas_ = false;
  bool lacks_owners_ = false;
  std::map<std::string, Duty> roles_;
  std::set<std::pair<std::string, std::string>> creators_;  // A schema, and who is to own objects in it.
  std::set<std::string> causes_;                            // And statements, so that each is said once.
  std::vector<std::string> statements_;
  std::set<std::string> other_steps_;
  Obstacles found_;
};

}  // namespace

Obstacles find_obstacles(postgres::Connection& connection, std::span<const MappedDdl> records, bool ignores_owners) {
  connection.execute("SAVEPOINT search; SET LOCAL search_path = ''");
  ObstacleSearch search{connection, ignores_owners};
  for (const MappedDdl& ddl : records) search.look_at(ddl);
  Obstacles found = search.finish();
  connection.execute("ROLLBACK TO search; RELEASE search");
  return found;
}

}  // namespace redogate::replicat
