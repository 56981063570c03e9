#include "replicat/targets/postgres/large_objects.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/change/value_text.h"
#include "replicat/targets/postgres/as_owner.h"
#include "replicat/targets/postgres/gate.h"

namespace redogate::replicat {
namespace {

void grant_on_large_object(postgres::Connection& connection, const std::string& object, const Access& access) {
  std::vector<Grant> grants = access.grants;
  std::ranges::stable_partition(grants, [&](const Grant& grant) { return grant.grantor == access.owner; });
  for (const Grant& grant : grants) {
    if (!grant.grantee.empty()) ensure_role(connection, grant.grantee);
    const std::string statement = fmt::format("GRANT {} ON {} TO {}{}", grant.privilege, object,
                                              grant.grantee.empty() ? "PUBLIC" : enclose(grant.grantee, '"'),
                                              grant.is_grantable ? " WITH GRANT OPTION" : "");
    if (grant.grantor == access.owner) {
      connection.execute(statement);
    } else {
      run_as_owner(connection, grant.grantor, statement);
    }
  }
}

}  // namespace

void run_large_object_change(postgres::Connection& connection, const LargeObjectChange& change) {
  const std::string id = std::to_string(change.id);
  const std::string offset = std::to_string(change.offset);
  switch (change.action) {
    using enum LargeObjectChange::Action;
    case kCreate: connection.query_often("SELECT pg_catalog.lo_create($1)", {id}); return;
    case kErase: connection.query_often("SELECT pg_catalog.lo_unlink($1)", {id}); return;
    case kWrite:
      connection.query_often("SELECT pg_catalog.lo_put($1, $2, $3)",
                             {id, offset, value_text(ValueType::kBytea, change.data)});
      return;
    case kComment:
      connection.execute(fmt::format("COMMENT ON LARGE OBJECT {} IS {}", id, enclose(change.data, '\'')));
      return;
    case kSetAccess: give_large_object_access(connection, change.id, *change.access); return;
    case kTrim: break;
  }
  constexpr const char* kForWriting = "131072";
  const std::string descriptor =
      connection.query_often("SELECT pg_catalog.lo_open($1, $2)", {id, kForWriting}).text(0, 0);
  connection.query_often("SELECT pg_catalog.lo_truncate64($1, $2), pg_catalog.lo_close($1)", {descriptor, offset});
}

// One that is the replicat's own, and that it could not write to any more if it gave it away, stays closed to all.
bool give_large_object_access(postgres::Connection& connection, std::uint32_t id, const Access& access) {
  const postgres::Result found = connection.query(
      fmt::format(
          R"(SELECT pg_catalog.pg_get_userbyid(lomowner) = $2, lomacl IS NULL, lomowner <> me.oid OR coalesce(
                      (SELECT {} FROM pg_catalog.pg_roles WHERE rolname = $2), me.rolsuper OR me.rolcreaterole)
             FROM pg_catalog.pg_largeobject_metadata m, pg_catalog.pg_roles me WHERE m.oid = $1 AND me.rolname = current_user)",
          may_act_as(connection, "oid")),
      {std::to_string(id), access.owner});
  if (found.rows() == 0) throw postgres::SqlError{"42704", fmt::format("large object {} does not exist", id)};
  if (!found.boolean(0, 2)) return false;
  const std::string object = fmt::format("LARGE OBJECT {}", id);
  const std::string owner = enclose(access.owner, '"');
  if (!found.boolean(0, 0)) {
    ensure_role(connection, access.owner);
    connection.execute(fmt::format("ALTER {} OWNER TO {}", object, owner));
  }
  const std::vector<Grant> usual{{access.owner, access.owner, "SELECT"}, {access.owner, access.owner, "UPDATE"}};
  if (found.boolean(0, 1) && access.grants == usual) return true;
  const postgres::Result holders = connection.query_often(
      "SELECT pg_catalog.string_agg(DISTINCT ', ' || grantee::pg_catalog.regrole::pg_catalog.text, '') "
      "FROM pg_catalog.pg_largeobject_metadata, pg_catalog.aclexplode(lomacl) WHERE oid = $1 AND grantee <> '0'",
      {std::to_string(id)});
  connection.execute(fmt::format("REVOKE ALL ON {} FROM PUBLIC, {}{} CASCADE", object, owner, holders.value(0, 0)));
  grant_on_large_object(connection, object, access);
  return true;
}

// The lock keeps two replicats from both finding an object missing.
bool lock_and_find_large_object(postgres::Connection& connection, std::uint32_t id) {
  return connection
             .execute(fmt::format("SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext('redogate.objects')); "
                                  "SELECT FROM pg_catalog.pg_largeobject_metadata WHERE oid = '{}'",
                                  id))
             .rows() > 0;
}

bool large_object_is_empty(postgres::Connection& connection, std::uint32_t id) {
  return connection.query_often("SELECT pg_catalog.lo_get($1, 0, 1) = ''", {std::to_string(id)}).boolean(0, 0);
}

}  // namespace redogate::replicat
