#include "common/postgres/session_setup.h"

#include <fmt/core.h>
#include <libpq-fe.h>

namespace redogate::postgres {
namespace {

constexpr int kMostAttempts = 20;

// A copy, or a large transaction, takes as long as it takes, and other connections are idle meanwhile.
constexpr const char* kNoTimeouts =
    "SET statement_timeout = 0; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0; ";

// No row is hidden, and text means what the trail means by it.
constexpr const char* kSettings =
    "SET default_transaction_read_only = off; SET default_transaction_isolation = 'read committed'; "
    "SET default_transaction_deferrable = off; SET exit_on_error = off; SET client_min_messages = warning; "
    "SET row_security = off; SET gin_fuzzy_search_limit = 0; SET transform_null_equals = off; "
    "SET timezone = 'UTC'; SET datestyle = 'ISO'; SET intervalstyle = 'postgres'; SET extra_float_digits = 1; "
    "SET bytea_output = 'hex'; SET lc_monetary = 'C'; SET xmloption = content; SET xmlbinary = base64; "
    "SET array_nulls = on; SET standard_conforming_strings = on; SET backslash_quote = safe_encoding; "
    "SET quote_all_identifiers = off; SET check_function_bodies = off; SET default_table_access_method = heap; ";

// A path that does not name pg_catalog has it first. The user's schemas stay, for the target's own functions.
constexpr const char* kCatalogFirst = R"(
  SELECT pg_catalog.set_config('search_path', pg_catalog.ltrim(pg_catalog.regexp_replace(
    pg_catalog.current_setting('search_path'), '(^|,)[[:space:]]*"?pg_catalog"?[[:space:]]*(?=,|$)', '', 'gi'), ', '),
    false);)";

// A login that does not inherit its default role's rights has them only as that role.
constexpr const char* kOwnRole = R"(
  SELECT pg_catalog.set_config('role', 'none', false)
  WHERE current_user <> session_user AND pg_catalog.pg_has_role(session_user, current_user, 'USAGE');)";

// Tables go where the administrator wants them. But no partitioned one can be made while that names the usual place.
constexpr const char* kUsualTablespace = R"(
  SELECT pg_catalog.set_config('default_tablespace', '', false)
  FROM pg_catalog.pg_database d JOIN pg_catalog.pg_tablespace t ON t.oid = d.dattablespace
  WHERE d.datname = pg_catalog.current_database() AND t.spcname = pg_catalog.current_setting('default_tablespace'))";

// The role's settings still hold: its timeout may strike, and a serializable snapshot may wait or be refused.
Result run_first(Connection& connection, const std::string& statements) {
  const std::string all = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; " + statements;
  for (int attempt = 1;; ++attempt) {
    try {
      connection.check_sent(PQsendQuery(connection.native(), all.c_str()));
      return connection.finish_statement();
    } catch (const SqlError& error) {
      if (error.sqlstate() != "57014" || attempt == kMostAttempts) throw;
    }
  }
}

}  // namespace

Error pooler_error(std::string_view cause) {
  return {Code::kPooler, cause, "Give the host and port of the PostgreSQL server itself in the connection string."};
}

// A pooler makes up the process number that it greets a client with, since it has no one session to give. No mode is
// safe: even DISCARD ALL leaves a replication origin in place for the next client.
void refuse_pooler(Connection& connection) {
  if (run_first(connection, "SELECT pg_catalog.pg_backend_pid()").integer(0, 0) == PQbackendPID(connection.native()))
    return;
  throw pooler_error(
      fmt::format("{} is reached through a pooler such as PgBouncer, whose other clients would inherit "
                  "Redogate's settings",
                  connection.description()));
}

void use_own_settings(Connection& connection) {
  std::string statements = kNoTimeouts;
  if (connection.server_version() >= 140000) statements += "SET idle_session_timeout = 0; ";
  if (connection.server_version() >= 170000) statements += "SET transaction_timeout = 0; ";
  run_first(connection, statements + kSettings + kCatalogFirst + kOwnRole + kUsualTablespace);
}

}  // namespace redogate::postgres
