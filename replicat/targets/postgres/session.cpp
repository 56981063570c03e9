#include "replicat/targets/postgres/session.h"

#include <fmt/core.h>

#include "common/change/tag.h"
#include "common/postgres/primary.h"
#include "common/postgres/rights.h"
#include "replicat/targets/interface/refusal.h"
#include "replicat/targets/postgres/earlier_sessions.h"
#include "replicat/targets/postgres/search_path.h"

namespace redogate::replicat {
namespace {

using postgres::SqlError;

// A row is found through its index however small its table once was. We read each answer at once, so one that the
// server cannot deliver means a dead link.
constexpr const char* kSessionSettings =
    "SET enable_seqscan = off; SET enable_indexscan = on; SET enable_nestloop = on; SET enable_hashjoin = off; "
    "SET enable_mergejoin = off; SET enable_memoize = off; SET jit = off; SET plan_cache_mode = force_generic_plan; "
    "SET tcp_user_timeout = '30s'";

// An origin serves one connection at a time, so each takes the first that is free.
void take_origin(postgres::Connection& connection, const TargetOptions& options) {
  for (int number = 1;; ++number) {
    const std::string name = fmt::format("redogate_{}_{}", options.tag, number);
    try {
      connection.query(
          "SELECT pg_catalog.pg_replication_origin_create($1) WHERE pg_catalog.pg_replication_origin_oid($1) IS NULL",
          {name});
      connection.query("SELECT pg_catalog.pg_replication_origin_session_setup($1)", {name});
      connection.execute(tagging_statement(options));
      return;
    } catch (const SqlError& error) {
      if (error.sqlstate() == "55006" || error.sqlstate() == "23505" || error.sqlstate() == "42710") continue;
      if (error.sqlstate() == "25006") throw_if_passing(error);  // A standby that is yet to be promoted.
      throw Error{Code::kTargetUnfit,
                  fmt::format("cannot use replication origin {} for SETTAG: {}", name, error.cause()),
                  error.sqlstate() == postgres::kNotPermitted
                      ? fmt::format("As a superuser, grant all that it needs: GRANT EXECUTE ON FUNCTION "
                                    "pg_replication_origin_create, pg_replication_origin_oid, "
                                    "pg_replication_origin_session_setup, pg_replication_origin_xact_setup TO {};",
                                    postgres::role_in_sql(connection))
                      : "Each connection needs one. Raise max_replication_slots on the target, or from version 18 on "
                        "max_active_replication_origins."};
    }
  }
}

// It is set only if it has to be, since before version 15 no GRANT allows that: there the role logs in with it.
void set_replication_role(postgres::Connection& connection, bool suppress_triggers) {
  if ((connection.execute("SHOW session_replication_role").value(0, 0) == "replica") == suppress_triggers) return;
  const std::string setting = fmt::format("session_replication_role = {}", suppress_triggers ? "replica" : "origin");
  try {
    connection.execute("SET " + setting);
  } catch (const SqlError& error) {
    const std::string role = postgres::role_in_sql(connection);
    throw Error{Code::kTargetUnfit,
                fmt::format("cannot keep the target's triggers and cascades {}: {}", suppress_triggers ? "off" : "on",
                            error.cause()),
                fmt::format("As a superuser, run {}{}",
                            connection.server_version() >= 150000
                                ? fmt::format("GRANT SET ON PARAMETER session_replication_role TO {};", role)
                                : fmt::format("ALTER ROLE {} SET {};", role, setting),
                            suppress_triggers ? " or let them fire, with DBOPTIONS NOSUPPRESSTRIGGERS." : "")};
  }
}

}  // namespace

std::string application_name_of(const std::string& group) { return "redogate-replicat " + group; }

std::string tagging_statement(const TargetOptions& options) {
  if (options.tag.empty()) return "";
  return fmt::format("SELECT pg_catalog.pg_replication_origin_xact_setup('{}', pg_catalog.clock_timestamp())",
                     to_string(origin_position_of(options.tag)));
}

void throw_if_passing(const SqlError& error, const TargetOptions& options) {
  if (std::ranges::count(options.named_errors, error.sqlstate()) != 0) return;
  if (is_exhaustion(error.sqlstate())) {
    throw Error{Code::kTargetExhausted, fmt::format("the target has run out of a resource: {}", error.cause()), ""};
  }
  for (const std::string_view prefix : {"40", "53", "55P03", "57", "25006"}) {
    if (error.sqlstate().starts_with(prefix)) {
      throw Error{Code::kTargetBusy, fmt::format("the target cannot take changes for now: {}", error.cause()), ""};
    }
  }
}

postgres::Connection open_session(const postgres::Login& login, const TargetOptions& options, const CheckpointKey& key,
                                  const Signal* stop) {
  postgres::Connection connection = postgres::connect_to_primary(login, application_name_of(key.group), stop);
  succeed_earlier_sessions(connection, key);
  keep_users_path(connection);
  connection.execute(kSessionSettings);
  // A REPERROR for a lock's timeout asks for the role's own.
  if (std::ranges::count(options.named_errors, "55P03") != 0) connection.execute("RESET lock_timeout");
  set_replication_role(connection, options.suppress_triggers);
  if (!options.tag.empty()) take_origin(connection, options);
  return connection;
}

}  // namespace redogate::replicat
