#include "replicat/targets/postgres/role_rename.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/change/table_definition.h"
#include "replicat/targets/interface/refusal.h"

namespace redogate::replicat {
namespace {

// No row if role $1 has nothing in this database. Else whether $2 is taken, and whether anybody goes by the old name.
constexpr const char* kRoleInUse = R"(
  SELECT EXISTS (SELECT FROM pg_catalog.pg_roles WHERE rolname = $2),
         rolcanlogin OR EXISTS (SELECT FROM pg_catalog.pg_auth_members
                                WHERE roleid = r.oid AND pg_catalog.pg_get_userbyid(member) <> current_user)
  FROM pg_catalog.pg_roles r
  WHERE rolname = $1 AND EXISTS (
    SELECT FROM pg_catalog.pg_shdepend JOIN pg_catalog.pg_database d ON d.oid = dbid
    WHERE refclassid = '1260' AND refobjid = r.oid AND datname = pg_catalog.current_database()))";

}  // namespace

DdlOutcome rename_role(postgres::Connection& connection, const MappedDdl& ddl) {
  const std::string& from = ddl.source.old_name;
  const std::string& to = ddl.source.new_name;
  const postgres::Result found = connection.query(kRoleInUse, {from, to});
  if (found.rows() == 0) return DdlOutcome::not_needed("needs nothing done, as no role of that name has rights here");
  if (found.boolean(0, 0)) {
    throw Refusal{fmt::format("the target has both roles, and {0} would keep its rights here; give them to {1}, and "
                              "take them from {0}",
                              display_name(from), display_name(to)),
                  false, Refusal::kNotSupported};
  }
  if (found.boolean(0, 1) || !ddl.may_replace) {
    throw Refusal{
        fmt::format("role {} has rights here, and others may rely on its name; rename it yourself", display_name(from)),
        false, Refusal::kNotSupported};
  }
  connection.execute("SAVEPOINT ddl");
  try {
    connection.execute(ddl.statement + "; RELEASE ddl");
  } catch (const postgres::SqlError&) {
    connection.execute("ROLLBACK TO ddl; RELEASE ddl");
    throw;
  }
  return DdlOutcome::applied();
}

}  // namespace redogate::replicat
