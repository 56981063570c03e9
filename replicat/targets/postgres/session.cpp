#include "replicat/targets/postgres/session.h"

#include <fmt/core.h>
#include <libpq-fe.h>

namespace redogate::replicat {
namespace {

using postgres::SqlError;

// Whatever the role's own settings are: no timeout cuts a long transaction short, no policy hides a row, text means
// what the trail means by it, and a row is found through its index however small its table once was.
constexpr const char* kSessionSettings =
    "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET row_security = off; "
    "SET default_transaction_isolation = 'read committed'; SET timezone = 'UTC'; SET datestyle = 'ISO'; "
    "SET intervalstyle = 'postgres'; SET extra_float_digits = 1; SET enable_seqscan = off; SET enable_hashjoin = off; "
    "SET enable_mergejoin = off; SET enable_memoize = off; SET jit = off; SET plan_cache_mode = force_generic_plan; "
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4; "
    "SET array_nulls = on; SET lc_monetary = 'C'; SET xmloption = content; SET standard_conforming_strings = on";

}  // namespace

std::string application_name_of(const std::string& group) { return "redogate-replicat " + group; }

void throw_if_passing(const SqlError& error) {
  for (const std::string_view prefix : {"40", "53", "55P03", "57", "25006"}) {
    if (error.sqlstate().starts_with(prefix)) {
      throw Error{Code::kTargetBusy, fmt::format("the target cannot take changes for now: {}", error.cause()), ""};
    }
  }
}

postgres::Connection open_session(const postgres::Login& login, const TargetOptions& options, const std::string& group,
                                  const Signal* stop) {
  postgres::Connection connection{login, application_name_of(group), stop};
  connection.execute(kSessionSettings);
  try {
    if (options.suppress_triggers) connection.execute("SET session_replication_role = replica");
  } catch (const SqlError& error) {
    throw Error{Code::kTargetUnfit,
                fmt::format("cannot keep the target's triggers and cascades off: {}", error.cause()),
                fmt::format("As a superuser, run GRANT SET ON PARAMETER session_replication_role TO {}; or let them "
                            "fire, with DBOPTIONS NOSUPPRESSTRIGGERS.",
                            display_name(PQuser(connection.native())))};
  }
  connection.check_sent(PQsetnonblocking(connection.native(), 1) == 0 ? 1 : 0);  // So that a lock cannot block a stop.
  return connection;
}

}  // namespace redogate::replicat
