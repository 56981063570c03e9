#include "replicat/targets/postgres/access.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/text.h"
#include "common/postgres/rights.h"
#include "common/postgres/schema/catalog_reader.h"
#include "replicat/targets/postgres/as_owner.h"
#include "replicat/targets/postgres/gate.h"

namespace redogate::replicat {
namespace {

constexpr int kFirstVersionWithMaintain = 170000;

// Each grant, with `is_grantable` unset, and whether it is grantable.
using GrantSet = std::map<Grant, bool>;

// What `from` has granted counts as granted by `to`. A change of owner also moves what it has been granted.
GrantSet grants_of(const Access& access, const std::string& to, bool moves_grantee) {
  GrantSet grants;
  for (Grant grant : access.grants) {
    if (grant.grantor == access.owner) grant.grantor = to;
    if (moves_grantee && grant.grantee == access.owner) grant.grantee = to;
    const bool is_grantable = std::exchange(grant.is_grantable, false);
    grants[grant] |= is_grantable;
  }
  return grants;
}

Access as_owned_by(const Access& access, const std::string& owner) {
  Access moved{owner};
  for (const auto& [grant, is_grantable] : grants_of(access, owner, true)) {
    moved.grants.push_back(grant);
    moved.grants.back().is_grantable = is_grantable;
  }
  return moved;
}

GrantSet with_difference(GrantSet grants, const GrantSet& earlier, const GrantSet& later) {
  for (const auto& [grant, is_grantable] : earlier) {
    if (!later.contains(grant)) grants.erase(grant);
  }
  for (const auto& [grant, is_grantable] : later) {
    if (const auto old = earlier.find(grant); old == earlier.end() || old->second != is_grantable)
      grants[grant] = is_grantable;
  }
  return grants;
}

class GrantChange {
 public:
  GrantChange(postgres::Connection& connection, const Definition& object)
      : connection_{connection},
        object_{object},
        owner_{object.access.value().owner},
        held_{grants_of(*object.access, owner_, false)} {}

  bool run(const Access& access, const std::optional<Access>& earlier) {
    wanted_ = grants_of(access, owner_, false);
    if (earlier)
      wanted_ = with_difference(held_, grants_of(as_owned_by(*earlier, access.owner), owner_, false), wanted_);
    fit_to_target();
    if (wanted_ == held_) return false;
    check_may_grant();
    revoke_the_rest();
    grant_what_is_missing();
    return true;
  }

 private:
  // The server would only warn, and change nothing.
  void check_may_grant() {
    if (connection_.query_often("SELECT pg_has_role($1::name, 'USAGE')", {owner_}).boolean(0, 0)) return;
    throw postgres::SqlError{
        std::string{postgres::kNotPermitted},
        fmt::format("its privileges differ, and only its owner may change them. This allows it: GRANT {} TO {};",
                    enclose(owner_, '"'), postgres::role_in_sql(connection_))};
  }

  // A source that knows no MAINTAIN does not mean to take it from the owner.
  void fit_to_target() {
    const auto is_maintain = [](const auto& entry) { return entry.first.privilege == "MAINTAIN"; };
    const Grant maintain{owner_, owner_, "MAINTAIN"};
    if (connection_.server_version() < kFirstVersionWithMaintain) std::erase_if(wanted_, is_maintain);
    if (held_.contains(maintain) && wanted_.contains({owner_, owner_, "TRUNCATE"}) &&
        std::ranges::none_of(wanted_, is_maintain))
      wanted_[maintain] = false;
    if (std::ranges::all_of(wanted_, [](const auto& entry) { return entry.first.column.empty(); })) return;
    std::set<std::string> columns{""};
    const postgres::Result found = connection_.query_often("SELECT attname FROM pg_attribute WHERE attrelid = $1",
                                                           {std::to_string(object_.address.id)});
    for (int row = 0; row < found.rows(); ++row) columns.insert(found.text(row, 0));
    std::erase_if(wanted_, [&](const auto& entry) { return !columns.contains(entry.first.column); });
  }

  void run_as(const std::string& grantor, const std::vector<SqlText>& statements) {
    const std::string text = join_sql(statements, "; ").render();
    if (grantor == owner_) {
      connection_.execute(text);
    } else {
      run_as_owner(connection_, grantor, text);
    }
  }

  // One REVOKE may take more: what was passed on, and the same privilege on each column.
  void revoke_the_rest() {
    std::set<std::string> done;
    for (;;) {
      std::map<std::string, std::vector<SqlText>> by_grantor;
      for (const auto& [grant, is_grantable] : held_) {
        const auto wanted = wanted_.find(grant);
        if (done.contains(grant.grantor) || (wanted != wanted_.end() && (wanted->second || !is_grantable))) continue;
        Grant taken = grant;
        taken.is_grantable = wanted != wanted_.end();
        by_grantor[grant.grantor].push_back(revoke_statement(object_, taken));
      }
      if (by_grantor.empty()) return;
      const auto& [grantor, statements] = by_grantor.contains(owner_) ? *by_grantor.find(owner_) : *by_grantor.begin();
      run_as(grantor, statements);
      done.insert(grantor);
      if (object_.kind == "DEFAULT PRIVILEGES") return;
      held_ =
          grants_of(postgres::read_definitions(connection_, {&object_.address, 1}).at(0).access.value(), owner_, false);
    }
  }

  bool may_give(const Grant& grant) const {
    return grant.grantor == owner_ || grantable_.contains({grant.grantor, "", grant.privilege}) ||
           grantable_.contains({grant.grantor, "", grant.privilege, grant.column});
  }

  // In rounds, since a grantor has to get its grant option first. If it gets none, the owner stands in for it.
  void grant_what_is_missing() {
    std::vector<Grant> missing;
    for (const auto& [grant, is_grantable] : wanted_) {
      const auto held = held_.find(grant);
      if (held == held_.end() || (is_grantable && !held->second)) {
        missing.push_back(grant);
        missing.back().is_grantable = is_grantable;
      } else if (is_grantable) {
        grantable_.insert({grant.grantee, "", grant.privilege, grant.column});
      }
    }
    std::set<std::string> grantees{"", owner_};
    for (const Grant& grant : missing) {
      if (grantees.insert(grant.grantee).second) ensure_role(connection_, grant.grantee);
    }
    while (!missing.empty()) {
      auto round = std::ranges::partition(missing, [&](const Grant& grant) { return !may_give(grant); });
      const bool is_stuck = round.empty();
      if (is_stuck) round = missing;
      std::map<std::string, std::vector<SqlText>> by_grantor;
      for (const Grant& grant : round) {
        by_grantor[is_stuck ? owner_ : grant.grantor].push_back(grant_statement(object_, grant));
        if (grant.is_grantable) grantable_.insert({grant.grantee, "", grant.privilege, grant.column});
      }
      for (const auto& [grantor, statements] : by_grantor) run_as(grantor, statements);
      missing.erase(round.begin(), round.end());
    }
  }

  postgres::Connection& connection_;
  const Definition& object_;
  std::string owner_;
  GrantSet held_;
  GrantSet wanted_;
  std::set<Grant> grantable_;  // With no grantor.
};

}  // namespace

// A sequence that a table owns goes with the table. Only a superuser can give an object to a role that may not create
// one in its schema, so that right is lent.
bool set_owner(postgres::Connection& connection, const Definition& object, const std::string& owner) {
  if (!object.access || object.access->owner == owner || (object.kind == "SEQUENCE" && object.table.id != 0))
    return false;
  ensure_role(connection, owner);
  if (!connection
           .query(fmt::format("SELECT {} FROM pg_roles WHERE rolname = $1", may_act_as(connection, "oid")), {owner})
           .boolean(0, 0))
    throw cannot_act_as(connection, owner, "which is to own the object");
  const std::string role = enclose(owner, '"');
  const std::string statement = fmt::format("ALTER {} OWNER TO {}", designation_of(object).render(), role);
  const std::string& schema = object.name.name.schema;
  const bool needs_loan =
      object.kind != "SCHEMA" &&
      connection
              .query_often(
                  "SELECT FROM pg_namespace WHERE nspname = $1 AND current_setting('is_superuser') = 'off' "
                  "AND NOT has_schema_privilege($2::name, oid, 'CREATE')",
                  {schema, owner})
              .rows() > 0;
  connection.execute(needs_loan
                         ? fmt::format("GRANT CREATE ON SCHEMA {0} TO {1}; {2}; REVOKE CREATE ON SCHEMA {0} FROM {1}",
                                       enclose(schema, '"'), role, statement)
                         : statement);
  return true;
}

bool set_grants(postgres::Connection& connection, const Definition& object, const Access& access,
                const std::optional<Access>& earlier) {
  return object.access && GrantChange{connection, object}.run(access, earlier);
}

Access built_in_privileges(postgres::Connection& connection, const Definition& object) {
  Access access{object.name.name.table};
  if (!object.name.name.schema.empty()) return access;
  const postgres::Result found = connection.query_often(
      R"(SELECT pg_get_userbyid(nullif(grantee, 0)), privilege_type
         FROM pg_roles, aclexplode(acldefault(replace($2, 'S', 's')::"char", oid)) WHERE rolname = $1)",
      {access.owner, join_sql(object.arguments).render()});
  for (int row = 0; row < found.rows(); ++row)
    access.grants.push_back({found.text(row, 0), access.owner, found.text(row, 1)});
  return access;
}

}  // namespace redogate::replicat
